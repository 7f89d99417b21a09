/** Reads a length as people type it. */

/** @type {Record<string, number>} */
const UNITS = { "": 1, mm: 1, cm: 10, um: 0.001, μm: 0.001, in: 25.4, inch: 25.4, мм: 1, см: 10 };
// A line in a photo of skin is at least a hundredth of a millimetre, and under a metre.
const SHORTEST_MM = 0.01;
const LONGEST_MM = 1000;

/**
 * In "1,000" and "1.000" the mark may be a decimal one, or may group thousands. The reading that gives a believable
 * length counts, so "1,000 um" and "1,000 mm" are both 1 mm. If both readings do, the text is refused.
 *
 * @param {string} text Such as "2,5" or "1 cm".
 * @returns {number} Millimetres; NaN if the text is no length.
 */
export function millimetresIn(text) {
  const [, digits = "", unit = ""] = /^(\d*[.,]?\d+)\s*(\p{L}*)\.?$/u.exec(text.normalize("NFKC").trim()) ?? [];
  const readings = [digits.replace(",", ".")];
  if (/^[1-9]\d{0,2}[.,]\d{3}$/.test(digits)) readings.push(digits.replace(/[.,]/, ""));
  const believable = readings
    .map((reading) => Number(reading) * UNITS[unit.toLowerCase()])
    .filter((length) => length >= SHORTEST_MM && length < LONGEST_MM);
  return believable.length === 1 ? believable[0] : NaN;
}
