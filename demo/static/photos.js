// The photo library: every photo in the undo history, and its key on the server while it is in use.
// A photo is { id, slot, source, personIndex, description }. `source` is a File or an example's name, and
// `description` is what the server returned for display. A photo of the batch has `isBatch` instead.

function createPhotoLibrary(store, storedPhotos) {
  const photos = new Map(storedPhotos.map((photo) => [photo.id, photo]));
  const serverKeys = new Map(); // photo ID: a promise of its key

  const createId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
  const deleteFromServer = (key) => callServer("delete_photo", { key }).catch(() => {}); // it expires otherwise

  async function uploadPhoto({ slot, source, personIndex, isBatch }) {
    const fields = typeof source === "string" ? { example: source } : await encodeFile(source);
    const response = await callServer("upload_photo", { slot, isBatch, ...fields });
    if (!personIndex) return response;
    return callServer("select_person", { person: response.key, index: personIndex }).finally(() => deleteFromServer(response.key));
  }

  /** Upload and analyze a photo, and return its ID. It stays in the library while the history refers to it. */
  async function addPhoto(slot, source, personIndex = 0) {
    const photo = { id: createId(), slot, source, personIndex };
    const { key, ...description } = await uploadPhoto(photo);
    photos.set(photo.id, { ...photo, description });
    serverKeys.set(photo.id, Promise.resolve(key));
    return photo.id;
  }

  /** Return the ID of a photo that is uploaded when it is first used. */
  function addBatchPhoto(slot, source) {
    const id = createId();
    photos.set(id, { id, slot, source, isBatch: true });
    return id;
  }

  function getServerKey(id) {
    if (!photos.has(id)) throw new UserError("The photo was removed.");
    if (!serverKeys.has(id)) {
      const keyPromise = uploadPhoto(photos.get(id)).then(({ key }) => key);
      serverKeys.set(id, keyPromise);
      keyPromise.catch(() => serverKeys.get(id) === keyPromise && serverKeys.delete(id));
    }
    return serverKeys.get(id);
  }

  /** Call `method` with the server keys of the photo IDs in `parameters`, uploading photos that the server lacks. */
  async function callWithPhotos(method, parameters, retryCount = 1) {
    const ids = listPhotoIds(parameters);
    if (!(parameters.person || parameters.rows?.length)) throw new UserError("Upload a photo or click an example first.");
    const keyPromises = ids.map(getServerKey);
    const keys = await Promise.all(keyPromises);
    const getKey = (id) => keys[ids.indexOf(id)];
    const replaceIds = (scene) => ({
      ...scene,
      ...Object.fromEntries(PHOTO_SLOTS.map((slot) => [slot, getKey(scene[slot])])),
      views: scene.views?.map(getKey),
      rows: scene.rows?.map(replaceIds),
    });
    try {
      return await callServer(method, replaceIds(parameters));
    } catch (error) {
      if (!(error instanceof PhotoExpiredError && retryCount)) throw error;
      // A photo that was replaced during the request must not be uploaded again, unless a figure's row shows it.
      if (!new Set(ids).isSubsetOf(parameters.rows ? collectHistoryIds() : collectPhotoIds([store.getState()]))) throw error;
      ids.forEach((id, index) => serverKeys.get(id) === keyPromises[index] && releaseServerKey(id));
      return callWithPhotos(method, parameters, retryCount - 1);
    }
  }

  function releaseServerKey(id) {
    serverKeys.get(id)?.then(deleteFromServer, () => {});
    serverKeys.delete(id);
  }

  const collectPhotoIds = (states) => new Set(states.flatMap(listPhotoIds));
  const collectHistoryIds = ({ past, present, future } = store.getHistory()) => collectPhotoIds([...past, present, ...future]);

  // The server keeps only the photos in use, and the library those in the history.
  let previousIds = collectHistoryIds();
  store.subscribe(() => {
    if (store.isTransient()) return;
    const historyIds = collectHistoryIds();
    for (const id of previousIds.difference(collectPhotoIds([store.getState()]))) releaseServerKey(id);
    for (const id of previousIds.difference(historyIds)) photos.delete(id);
    previousIds = historyIds;
  });

  const listPhotos = () => [...collectHistoryIds()].map((id) => photos.get(id));
  const hasPhotos = (parameters) => listPhotoIds(parameters).every((id) => photos.has(id));
  return { hasPhotos, addPhoto, addBatchPhoto, callWithPhotos, getServerKey, releaseServerKey, listPhotos, getPhoto: (id) => photos.get(id) };
}
