// Sequencing of user actions, and the notice that reports their errors.

const busyCounts = new WeakMap();
let actionQueue = Promise.resolve();

function showError(error) {
  if (error.name === "AbortError") return; // the user cancelled
  if (!(error instanceof UserError)) return reportError(error);
  $("#notice").hidden = false;
  $("#notice span").textContent = error.message;
  $("#log-in").hidden = !(error instanceof LoginRequiredError);
}

function clearError() {
  $("#notice").hidden = true;
}

const isBusy = (node) => busyCounts.get(node) > 0;

function changeBusyCount(node, change) {
  if (!node) return;
  busyCounts.set(node, (busyCounts.get(node) ?? 0) + change);
  node.classList.toggle("busy", isBusy(node));
}

/** Run `action` with `busyNode` marked busy, and show its error. The returned promise never rejects. */
async function runAction(action, busyNode = null) {
  clearError();
  changeBusyCount(busyNode, 1);
  try {
    await action();
  } catch (error) {
    showError(error);
  } finally {
    changeBusyCount(busyNode, -1);
  }
}

/** Run an action that edits the state after all earlier ones, so that a click during an upload applies to the new photo. */
function enqueueAction(action, busyNode = null) {
  const previous = actionQueue;
  return (actionQueue = runAction(() => previous.then(action), busyNode));
}

const waitForQueuedActions = () => actionQueue;

/**
 * Make `button` save the Blob or data URL that `createFile` resolves to, under `fileName` or the name that this function
 * returns. A double click, or a click while busy, saves once.
 */
function bindDownload(button, fileName, createFile) {
  button.onclick = (event) => {
    if (event.detail > 1 || isBusy(button)) return;
    runAction(async () => {
      await waitForQueuedActions();
      const name = typeof fileName === "function" ? fileName() : fileName;
      await saveFile(await createFile(), name);
    }, button);
  };
}
