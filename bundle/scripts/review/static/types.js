/**
 * What passes between the page and the server. Coordinates are those of lesions.csv.
 *
 * @typedef {[number, number]} Point
 * @typedef {{kind: "border" | "inside" | "outside", x: number, y: number}} Click
 *
 * @typedef {object} Lesion
 * @property {number} number As in lesions.csv. It stays the same through every edit.
 * @property {number[][]} rings Each is x, y, x, y... through the pixels of one border, be it of a region or a hole.
 * @property {"model" | "given" | "pointed" | "corrected" | "drawn"} source
 * @property {number | null} confidence
 * @property {number} area In pixels.
 * @property {boolean} hollow Whether it has a large hole, as when only the border was traced.
 *
 * @typedef {object} Outline A photo's mask, exactly, as a list of lesions.
 * @property {Lesion[]} lesions In the order of their numbers.
 * @property {number[][]} specks Rings around what is in a model's or a given mask, but is too small to be a lesion.
 * @property {number} lastNumber The highest that the photo ever had. A removed lesion's number is not used again.
 * @property {Click[]} clicks Those that later ones must not undo.
 * @property {number[][]} held Rings around what was brushed or drawn, which clicks elsewhere leave alone.
 * @property {number | null} edited The number of the lesion that the last edit changed.
 *
 * @typedef {"" | "accepted" | "corrected" | "unusable"} Decision
 *
 * @typedef {object} Entry A photo in the queue.
 * @property {string} id
 * @property {string} name
 * @property {"waiting" | "ok" | "review" | "no lesion" | "no mask" | "conflict" | "changed" | "error"} status
 *   With "conflict" and "changed", a decision was made, and has to be made again.
 * @property {number} [score] The model's confidence. With --from, how well the outlines agree.
 * @property {string} reason
 * @property {Decision} decision
 * @property {boolean} empty Whether the saved mask has no lesion.
 * @property {boolean} unticked Whether the reviewer marked it, on the contact sheet, as needing correction.
 * @property {boolean} scaled Whether it has a scale.
 * @property {boolean} scaleIsDoubted Accepting the photo answers the doubt.
 * @property {string} revision Changes whenever the photo, its mask, its scale or its decision does.
 *
 * @typedef {object} Version
 * @property {string} id
 * @property {"predicted" | "given" | "taken" | "corrected" | "aside" | "conflict"} kind
 * @property {boolean} current
 * @property {string} reviewer
 * @property {string} time
 *
 * @typedef {object} Scale
 * @property {Point} spacing Millimetres between rows and between columns.
 * @property {"drawn" | "given" | "ruler" | "file"} source
 * @property {Point[] | null} ends Of the line that it was measured on.
 *
 * @typedef {object} Other An outline to compare with: the model's, or a reader's.
 * @property {string} label
 * @property {number} reader Its place among the readers; -1 for the model.
 * @property {string} colour
 * @property {Outline | null} outline
 * @property {string} note Why there is no outline.
 *
 * @typedef {object} Details
 * @property {Entry} entry
 * @property {string} file Changes when the photo's file does.
 * @property {number} width
 * @property {number} height
 * @property {Outline} outline
 * @property {string} problem Why the saved mask cannot be shown, in which case the outline is empty.
 * @property {Scale | null} scale
 * @property {Point | null} fileSpacing What the photo's own file says, which holds if the scale is cleared.
 * @property {Scale | null} rulerScale From the ruler that was found in the photo, whichever scale is in use.
 * @property {Version[]} versions Newest first.
 * @property {Other[]} readers
 *
 * @typedef {Details & {preview: ImageBitmap}} Photo
 * @typedef {{ticks: Point[], tickPx: number, tickMm: number | null}} Ruler The last two are from tick to tick.
 *
 * @typedef {object} SameSize The other photos of a photo's size. Those with a drawn scale are left out.
 * @property {string[]} unscaled
 * @property {string[]} scaled
 * @property {number} waiting How many are not prepared yet, and may still get a scale of their own.
 *
 * @typedef {object} Thumbnail
 * @property {string} picture
 * @property {number} width
 * @property {number} height
 * @property {number[][]} rings
 * @property {{colour: string, rings: number[][]}[]} readers
 * @property {string} revision Of the mask that it shows.
 *
 * @typedef {{tool: Click["kind"] | "add" | "remove", points: Point[]}
 *   | {tool: "brush" | "eraser", points: Point[], radius: number}
 *   | {tool: "polygon", points: Point[], mode: string}
 *   | {tool: "loosen", amount: number}
 *   | {tool: "fill"}} Action
 *
 * @typedef {object} Verdict
 * @property {string} id
 * @property {string} revision The one that the reviewer saw.
 * @property {"accept" | "unusable" | "reopen" | "untick" | "restore"} verdict
 * @property {Outline} [outline] Left out, the saved mask stays.
 * @property {Outline} [abandoned] An edit that is to be kept only as a version.
 * @property {Scale | null} [scale] Null clears it.
 * @property {number} [seconds]
 * @property {number} [clicks]
 * @property {number} [serial] Of the state to restore.
 *
 * @typedef {object} Receipt
 * @property {Entry} entry
 * @property {string} before The revision that the verdict met.
 * @property {[number, number] | null} serials Of the states before and after it. Null if nothing changed.
 * @property {boolean} conflict
 * @property {string} error
 *
 * @typedef {object} Session
 * @property {"predict" | "check" | "settle" | "blind" | "by hand"} mode "check" has one --from, and "settle" several.
 * @property {string} reviewer
 * @property {string} folder
 * @property {[string, string][]} nextSteps
 */
export {};
