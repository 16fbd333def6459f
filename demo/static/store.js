// The editing state and its undo history. States are immutable and serializable.

const REFERENCE_TITLES = { face: "Face, hair", upper: "Top", pants: "Pants, skirt", outfit: "Outfit", hair: "Hair", shoes: "Shoes" };
const PHOTO_SLOTS = ["person", ...Object.keys(REFERENCE_TITLES), "backgroundPhoto"];
const MAX_HISTORY_LENGTH = 100;
// The fields that belong to one photo of a person, and are reset with it.
const INITIAL_PERSON_STATE = Object.freeze({
  views: [], // IDs of other photos of the person
  skeleton: null, // null keeps the photo's pose
  preset: null, // see presets.js
  jointsToDraw: [], // not empty in Draw mode
  strokes: [], // see brush.js
  keyPoses: [], // see timeline.js
});
const INITIAL_STATE = Object.freeze({
  ...Object.fromEntries(PHOTO_SLOTS.map((slot) => [slot, null])), // each the ID of a photo in the photo library, or null
  ...INITIAL_PERSON_STATE,
  background: "keep", // or "transparent", "photo" or "#rrggbb"
  frame: "keep", // or "expand"
  checkpoint: "default",
  secondsPerPose: 1,
  video: null, // { name, track }
  batch: { people: [], poses: [], garments: [] }, // photo IDs, preset names and photo IDs
});

/** Return the photo IDs in a state or in the parameters of a request. */
const listPhotoIds = ({ views = [], rows = [], batch, ...slots }) =>
  [...PHOTO_SLOTS.map((slot) => slots[slot]), ...views, ...rows.flatMap(listPhotoIds), ...(batch?.people ?? []), ...(batch?.garments ?? [])].filter(Boolean);

/** `history` is { past, present, future }: the undo stack, the committed state and the redo stack. */
function createStore(history = { past: [], present: INITIAL_STATE, future: [] }) {
  const addDefaults = (state) => ({ ...INITIAL_STATE, ...state }); // a stored state may predate a field
  history = { past: history.past.map(addDefaults), present: addDefaults(history.present), future: history.future.map(addDefaults) };
  const listeners = [];
  let transientChanges = null; // of a drag in progress

  const notifyListeners = () => listeners.forEach((listener) => listener());

  function setHistory(nextHistory) {
    [history, transientChanges] = [nextHistory, null];
    notifyListeners();
  }

  return {
    getState: () => ({ ...history.present, ...transientChanges }),
    getHistory: () => history,
    isTransient: () => transientChanges !== null,
    subscribe: (listener) => listeners.push(listener),
    notifyListeners,
    /** Display `changes` without recording them. Null discards them. */
    setTransient(changes) {
      transientChanges = changes;
      notifyListeners();
    },
    commit(changes) {
      const { past, present } = history;
      const next = { ...present, ...changes };
      if (JSON.stringify(next) === JSON.stringify(present)) setHistory(history);
      else setHistory({ past: [...past, present].slice(-MAX_HISTORY_LENGTH), present: next, future: [] });
    },
    undo() {
      const { past, present, future } = history;
      if (past.length) setHistory({ past: past.slice(0, -1), present: past.at(-1), future: [present, ...future] });
    },
    redo() {
      const { past, present, future } = history;
      if (future.length) setHistory({ past: [...past, present], present: future[0], future: future.slice(1) });
    },
    clear: () => setHistory({ past: [], present: INITIAL_STATE, future: [] }),
  };
}
