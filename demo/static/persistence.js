// The session in the browser's IndexedDB: one session record, and one record for each photo in its history.

const DATABASE_VERSION = 1;

const waitForRequest = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** Return { loadSession, saveSession }. Where the browser denies storage, nothing is loaded and saving rejects. */
function createPersistence() {
  const databasePromise = (async () => {
    const request = indexedDB.open("shature", DATABASE_VERSION);
    request.onupgradeneeded = () => {
      request.result.createObjectStore("sessions");
      request.result.createObjectStore("photos", { keyPath: "id" });
    };
    return waitForRequest(request);
  })();

  async function beginTransaction(mode) {
    const transaction = (await databasePromise).transaction(["sessions", "photos"], mode);
    return { transaction, sessionStore: transaction.objectStore("sessions"), photoStore: transaction.objectStore("photos") };
  }

  async function loadSession() {
    try {
      const { sessionStore, photoStore } = await beginTransaction("readonly");
      const [session, photos] = await Promise.all([sessionStore.get("current"), photoStore.getAll()].map(waitForRequest));
      return { session, photos };
    } catch {
      return { photos: [] };
    }
  }

  /** Replace the stored session and photos atomically. A photo that is already stored is not written again. */
  async function saveSession(session, photos) {
    const { transaction, sessionStore, photoStore } = await beginTransaction("readwrite");
    const storedIds = new Set(await waitForRequest(photoStore.getAllKeys()));
    for (const photo of photos) if (!storedIds.delete(photo.id)) photoStore.put(photo);
    for (const id of storedIds) photoStore.delete(id);
    sessionStore.put(session, "current");
    await new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
  }

  return { loadSession, saveSession };
}
