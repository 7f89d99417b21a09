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
    const known = slot?.photo;
    const loading = api.details(id).then(async (details) => {
      const preview = known?.file === details.file ? known.preview : await api.picture(id, "preview");
      return { ...details, preview };
    });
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

/** As it is on disk now: its files may have changed since it was loaded ahead. @param {Entry} entry */
export async function loadFreshPhoto(entry) {
  if (!cache.has(entry.id)) return loadPhoto(entry);
  await cache.get(entry.id)?.loading.catch(() => {});
  return loadPhoto(await api.entry(entry.id));
}
