// DOM helpers. Gradio provides `element`, the page's root.
// Text from users or the server goes into text nodes and attributes only, never into HTML.

const SVG_TAGS = new Set(["svg", "g", "line", "polyline", "circle", "rect", "image", "title", "text"]);

const $ = (selector, parent = element) => parent.querySelector(selector);
const $$ = (selector, parent = element) => [...parent.querySelectorAll(selector)];

function createElement(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  setAttributes(node, attributes).append(...children);
  return node;
}

/** Set `attributes` on `node` and return it. Function values become event handler properties. */
function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  return node;
}

const cloneTemplate = (selector) => $(selector).content.firstElementChild.cloneNode(true);
const formatName = (name) => name.replaceAll("-", " ");
const capitalize = (text) => text[0].toUpperCase() + text.slice(1);
const clamp = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);

/** Replace the options of `select` with `names`, and select `selectedName` if it is among them. */
function setOptions(select, names, selectedName) {
  select.replaceChildren(...names.map((name) => createElement("option", { value: name }, name)));
  if (names.includes(selectedName)) select.value = selectedName;
}

/** Like `setOptions`, for the checkpoints of `catalog` by group. `selectedName` is listed even if the server lacks it. */
function setCheckpointOptions(select, catalog, selectedName) {
  const remainingNames = new Set([...catalog.checkpoints.map(({ name }) => name), selectedName]);
  const createOptions = (names) => names.filter((name) => remainingNames.delete(name)).map((name) => createElement("option", { value: name }, name));
  const defaultOptions = createOptions(["default"]);
  const groups = catalog.checkpointGroups.map(({ title, names }) => createElement("optgroup", { label: title }, ...createOptions(names)));
  select.replaceChildren(...defaultOptions, ...groups.filter((group) => group.children.length), ...createOptions([selectedName]));
  select.value = selectedName;
}

/** Return the position of a pointer event in the coordinates of `svg`. */
function toSvgPoint(svg, { clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
  return [x, y];
}

/** Call `handleFile` with the file that is chosen in `panel`'s file input or dropped on `panel`, or with each if it takes several. */
function acceptFiles(panel, handleFile) {
  const input = $("input[type=file]", panel);
  const handleFiles = (files) => files.slice(0, input.multiple ? Infinity : 1).forEach((file) => handleFile(file));
  input.onchange = () => {
    const files = [...input.files];
    input.value = ""; // so that choosing the same file again fires `change`
    handleFiles(files);
  };
  panel.ondragover = () => panel.classList.add("drop-target");
  panel.ondragleave = () => panel.classList.remove("drop-target");
  panel.ondrop = ({ dataTransfer: { files } }) => {
    panel.classList.remove("drop-target");
    handleFiles([...files]);
  };
}

const decodeDataUrl = async (url) => (await fetch(url)).blob();

async function saveFile(blobOrDataUrl, fileName) {
  const href = URL.createObjectURL(blobOrDataUrl instanceof Blob ? blobOrDataUrl : await decodeDataUrl(blobOrDataUrl));
  createElement("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
