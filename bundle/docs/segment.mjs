// Outlines one photo, by the steps in outside-python.md:  node segment.mjs lite.onnx photo.jpg mask.png
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import * as ort from "onnxruntime-web";
import sharp from "sharp";

const cv = await createRequire(import.meta.url)("@techstark/opencv-js");
const [modelPath, photoPath, maskPath] = process.argv.slice(2);

// Steps 1 to 3. sharp converts to 8-bit sRGB by itself.
const photo = sharp(photoPath, { autoOrient: true }).flatten({ background: "white" });
const { width, height } = (await photo.metadata()).autoOrient;
const isPortrait = height > width;
if (isPortrait) photo.rotate(-90);
const pixels = await photo.resize(256, 192, { fit: "fill", kernel: "linear" }).raw().toBuffer();

// Steps 4 and 5.
const session = await ort.InferenceSession.create(await readFile(modelPath));
const { probabilities } = await session.run({ pixels: new ort.Tensor("uint8", pixels, [1, 192, 256, 3]) });
const levels = Uint8Array.from(probabilities.data, (probability) => Math.round(255 * probability));

// Steps 6 to 8. sharp would shift the picture as it enlarges it, so OpenCV does that.
const mask = cv.matFromArray(192, 256, cv.CV_8UC1, levels);
if (isPortrait) cv.rotate(mask, mask, cv.ROTATE_90_CLOCKWISE);
cv.resize(mask, mask, new cv.Size(width, height), 0, 0, cv.INTER_LINEAR);
cv.threshold(mask, mask, 127, 255, cv.THRESH_BINARY);

// Step 9: fill the outer border that encloses the largest area.
const borders = new cv.MatVector();
cv.findContours(mask, borders, new cv.Mat(), cv.RETR_EXTERNAL, cv.CHAIN_APPROX_SIMPLE);
const areas = Array.from({ length: borders.size() }, (_, at) => cv.contourArea(borders.get(at)));
mask.data.fill(0);
if (areas.length) cv.drawContours(mask, borders, areas.indexOf(Math.max(...areas)), new cv.Scalar(255), cv.FILLED);

const raw = { width, height, channels: 1 };
await sharp(mask.data.slice(), { raw }).toColourspace("b-w").toFile(maskPath);
