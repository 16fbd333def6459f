// Requests to the server. Gradio provides `server` and `window.gradio_config`.

/** An expected failure, whose message is shown to the user. */
class UserError extends Error {}
class PhotoExpiredError extends UserError {}
class LoginRequiredError extends UserError {}

async function callServer(method, parameters = {}) {
  const response = await server.handle_request({ method, ...parameters }).catch(() => null);
  if (!response) throw await diagnoseFailedRequest();
  if (response.error) throw new (response.expired ? PhotoExpiredError : UserError)(response.error);
  return response;
}

/** Poll the task that `start` creates until it ends, and return its result. Aborting `signal` cancels the task. */
async function runServerTask(start, onUpdate, signal) {
  const { task } = await start();
  while (!signal.aborted) {
    const { updates, result } = await callServer("poll_task", { task });
    if (signal.aborted) break;
    updates.forEach(onUpdate);
    if (result) return result;
  }
  callServer("cancel_task", { task }).catch(() => {}); // it expires otherwise
  throw signal.reason;
}

/** Gradio's client hides the HTTP status, so a second request tells an expired login from a stopped server. */
async function diagnoseFailedRequest() {
  const response = await fetch("gradio_api/login_check", { cache: "no-store" }).catch(() => null);
  if (response?.status === 401) return new LoginRequiredError("Your login has expired. Your work is kept in this browser.");
  if (response?.ok) return new UserError("The server failed to process the request: undo the last change, or try again.");
  return new UserError("The server didn't respond: check that it is running, then try again.");
}

/** Return an in-memory copy of `file`, which stays readable if the original is moved or deleted. */
async function copyFile(file, maxBytes) {
  if (file.size > maxBytes) throw new UserError(`${file.name} is over ${maxBytes / 1e6} MB: use a smaller copy.`);
  try {
    return new File([await file.arrayBuffer()], file.name);
  } catch {
    throw new UserError(`${file.name} can't be read: choose it again.`);
  }
}

/** Return the request fields of an upload: { name, data }, with `data` in base64. */
function encodeFile(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(",")[1] ?? "" });
    reader.onerror = () => reject(new UserError(`${file.name} can't be read: choose it again.`));
    reader.readAsDataURL(file);
  });
}
