/** Stretches a dark or flat photo's brightness for the eye alone, which helps with a faint border. */

const SIDE = 64;
const MOST_GAIN = 4;

/** @param {ImageBitmap} picture @returns {string} A CSS filter. */
export function stretchFor(picture) {
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(SIDE, SIDE).getContext("2d"));
  // The middle alone, since a lens's black rim would pass for the darkest skin.
  pen.drawImage(picture, -SIDE / 4, -SIDE / 4, 1.5 * SIDE, 1.5 * SIDE);
  const values = pen
    .getImageData(0, 0, SIDE, SIDE)
    .data.filter((_, index) => index % 4 < 3)
    .sort();
  const [low, high] = [0.002, 0.998].map((share) => values[Math.floor(share * values.length)] / 255);
  // `contrast` turns about the middle grey, so that is where the middle of the range goes first.
  const brightness = 1 / Math.max(low + high, 1 / MOST_GAIN);
  return `brightness(${brightness}) contrast(${Math.min(MOST_GAIN, 1 / (brightness * (high - low)))})`;
}
