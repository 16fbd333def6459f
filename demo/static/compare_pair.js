// Two results of the Compare tab, under a wipe slider and as a difference map.

/** Return a function that offers `images`, a Map of data URLs by checkpoint name. */
function createPairView(zoom) {
  const selects = [$("#pair-left"), $("#pair-right")];
  const chosenNames = [null, null]; // by the user
  let images = new Map();
  let drawnSources = [];

  for (const viewer of $$("#pair .viewer")) zoom.attach(viewer, { wheelNeedsCtrl: true });
  addWipeSlider($("#pair-wipe"), "Wipe between the two results");

  function drawDifference(leftImage, rightImage) {
    const { naturalWidth: width, naturalHeight: height } = leftImage;
    const canvasContext = setAttributes($("#difference"), { width, height }).getContext("2d", { willReadFrequently: true });
    const [imageData, { data: rightData }] = [leftImage, rightImage].map((image) => {
      canvasContext.fillRect(0, 0, width, height); // black under a transparent background
      canvasContext.drawImage(image, 0, 0);
      return canvasContext.getImageData(0, 0, width, height);
    });
    const { data } = imageData;
    let sum = 0;
    for (let offset = 0; offset < data.length; offset += 4) {
      let difference = 0;
      for (let index = offset; index < offset + 3; index++) difference += Math.abs(data[index] - rightData[index]) / 3;
      sum += difference;
      [data[offset], data[offset + 1], data[offset + 2]] = [8 * difference, 4 * difference - 60, 3 * difference - 160];
    }
    canvasContext.putImageData(imageData, 0, 0);
    const mean = (sum / width / height).toFixed(2);
    $("#difference-mean").textContent = `Difference: ${mean} of 255 over the whole image. Black is equal; red, yellow and white differ more and more.`;
  }

  async function render() {
    const names = [...images.keys()];
    $("#pair").hidden = names.length < 2;
    const [left, right] = chosenNames.map((name) => (images.has(name) ? name : null));
    const leftName = left ?? names.find((name) => name !== right);
    const pair = [leftName, right ?? names.find((name) => name !== leftName)];
    selects.forEach((select, index) => setOptions(select, names, pair[index]));
    $("#pair-caption").textContent = `Left: ${pair[0]}. Right: ${pair[1]}. Drag on the image to move the divider.`;
    const sources = pair.map((name) => images.get(name) ?? "");
    if (sources.every((source, index) => source === drawnSources[index])) return;
    drawnSources = sources;
    [$("#pair-wipe .wipe-layer img").src, $("#pair-wipe > img").src] = sources;
    if (names.length < 2) return;
    const decoded = sources.map((src) => createElement("img", { src }));
    await Promise.all(decoded.map((image) => image.decode()));
    if (drawnSources === sources) drawDifference(...decoded);
  }

  for (const select of selects) {
    select.onchange = () => {
      selects.forEach(({ value }, index) => (chosenNames[index] = value));
      render();
    };
  }
  return (nextImages) => {
    images = nextImages;
    render();
  };
}
