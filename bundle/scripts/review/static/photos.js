/** The last few photos and the next few, decoded and ready to show. */

import * as api from "./api.js";

/** @import {Entry, Photo} from "./types.js" */

const KEPT = 6;
/** @type {Map<string, {loading: Promise<Photo>, photo?: Photo}>} */
const cache = new Map();

/** @param {Entry} entry */
export function isLoaded({ id, revision }) {
  return cache.get(id)?.photo?.entry.revision === revision;
}

/** @param {Entry} entry @returns {Promise<Photo>} */
export function loadPhoto(entry) {
  const { id } = entry;
  let slot = cache.get(id);
  if (!slot || (slot.photo && !isLoaded(entry))) {
    const known = slot?.photo?.preview;
    const loading = api
      .details(id)
      .then(async (details) => ({ ...details, preview: known ?? (await api.picture(id, "preview")) }));
    const fresh = { loading };
    loading.then(
      (photo) => Object.assign(fresh, { photo }),
      () => cache.delete(id),
    );
    slot = fresh;
  }
  cache.delete(id);
  cache.set(id, slot);
  if (cache.size > KEPT) cache.delete(cache.keys().next().value ?? "");
  return slot.loading;
}

/** @param {string} id */
export function forgetPhoto(id) {
  cache.delete(id);
}
