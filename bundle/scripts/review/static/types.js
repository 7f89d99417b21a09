/**
 * What passes between the page and the server. Coordinates are those of lesions.csv.
 *
 * @typedef {[number, number]} Point
 * @typedef {{kind: "border" | "inside" | "outside", x: number, y: number}} Click
 *
 * @typedef {object} Outline A mask, exactly.
 * @property {number[][]} rings Each is x, y, x, y... through the pixels of one border, be it of a region or a hole.
 * @property {Click[]} clicks Those that later ones must not undo.
 * @property {number[][]} held Rings around what was brushed or drawn, which clicks elsewhere leave alone.
 * @property {number} area In pixels.
 *
 * @typedef {"" | "accepted" | "corrected" | "unusable"} Decision
 *
 * @typedef {object} Entry A photo in the queue.
 * @property {string} id
 * @property {string} name
 * @property {"waiting" | "ok" | "review" | "no lesion" | "error"} status
 * @property {number | null} confidence
 * @property {string} reason
 * @property {Decision} decision
 * @property {string} revision Changes whenever the photo's mask or decision does.
 *
 * @typedef {object} Version
 * @property {number} number
 * @property {"predicted" | "corrected" | "conflict"} kind
 * @property {boolean} current
 * @property {string} reviewer
 * @property {string} time
 *
 * @typedef {object} Details
 * @property {Entry} entry
 * @property {number} width
 * @property {number} height
 * @property {Outline} outline
 * @property {string} problem Why the saved mask cannot be shown, in which case the outline is empty.
 * @property {Point | null} spacing Millimetres between rows and between columns.
 * @property {Version[]} versions Newest first.
 *
 * @typedef {Details & {preview: ImageBitmap}} Photo
 * @typedef {{picture: string, width: number, height: number, rings: number[][], revision: string}} Thumbnail
 *
 * @typedef {{tool: Click["kind"] | "add" | "remove", points: Point[]}
 *   | {tool: "brush" | "eraser", points: Point[], radius: number}
 *   | {tool: "polygon", points: Point[], mode: string}
 *   | {tool: "loosen", amount: number}} Action
 *
 * @typedef {object} Verdict
 * @property {string} id
 * @property {string} revision The one that the reviewer saw.
 * @property {"accept" | "unusable" | "reopen"} verdict
 * @property {number[][]} [rings] Left out, the saved mask stays.
 * @property {number} [mmPerPixel]
 *
 * @typedef {{entry: Entry, conflict: boolean, error: string}} Receipt
 * @typedef {{reviewer: string, folder: string, nextSteps: [string, string][]}} Session
 */
export {};
