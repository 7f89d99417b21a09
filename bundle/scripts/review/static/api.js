/** Every call to the server. */

/** @import {Action, Details, Entry, Outline, Receipt, Ruler, SameSize, Session, Thumbnail, Verdict} from "./types.js" */

// The token travels in a header, not a cookie, which every other server on this machine would be sent too.
export const token = new URLSearchParams(location.search).get("token");

/** The server is gone, or is a later one that does not know this page's token. */
export class Unreachable extends Error {}

/** @param {string} path @param {object} [body] */
async function request(path, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    const restart = `Run the same command again with --port ${location.port}, and open its link.`;
    throw new Unreachable(`The server has stopped or cannot be reached, so nothing can be saved. ${restart}`);
  });
  if (response.status === 401) throw new Unreachable("The server was restarted. Open the new link that it printed.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {string} path @param {object} [body] */
async function json(path, body) {
  return (await request(path, body)).json();
}

/** @returns {Promise<Session>} */
export const session = () => json("session");

/** @returns {Promise<string[]>} */
export const readerNames = () => json("readers");

/** @type {(cursor: number) => Promise<{cursor: number, entries: Entry[], problem: string}>} */
export const changesSince = (cursor) => json(`queue/${cursor}`);

/** Has the server look at the photo's files again. @type {(id: string) => Promise<Entry>} */
export const entry = (id) => json(`photos/${id}/entry`);

/** @type {(id: string) => Promise<Details>} */
export const details = (id) => json(`photos/${id}`);

/** @type {(id: string, size: "preview" | "full") => Promise<ImageBitmap>} */
export const picture = async (id, size) => createImageBitmap(await (await request(`photos/${id}/${size}`)).blob());

/** @type {(id: string, size: "small" | "large") => Promise<Thumbnail>} */
export const thumbnail = (id, size) => json(`photos/${id}/${size}`);

/** @type {(id: string, version: string) => Promise<Outline>} */
export const version = (id, version) => json(`photos/${id}/versions/${version}`);

/** @type {(id: string) => Promise<Outline>} */
export const modelOutline = (id) => json(`photos/${id}/model`);

/** @type {(id: string) => Promise<Ruler | null>} */
export const ruler = (id) => json(`photos/${id}/ruler`);

/** @type {(id: string) => Promise<SameSize>} */
export const sameSize = (id) => json(`photos/${id}/same-size`);

/** @type {(reviewer: string, ids: string[], mmPerPixel: number) => Promise<Receipt[]>} */
export const giveScale = (reviewer, ids, mmPerPixel) => json("scales", { reviewer, ids, mmPerPixel });

/** Has the server decode the photo, so that the first click on it is as quick as the rest. @param {string} id */
export const prepare = (id) => json(`photos/${id}/ready`);

/** @type {(id: string, outline: Outline, selected: number | undefined, action: Action) => Promise<Outline>} */
export const edit = (id, outline, selected, action) => json(`photos/${id}/edit`, { outline, selected, ...action });

/** @type {(reviewer: string, verdicts: Verdict[]) => Promise<Receipt[]>} */
export const decide = (reviewer, verdicts) => json("decisions", { reviewer, verdicts });
