// The cards of the Compare tab: a result with its explanation, our scores and the paper's.

const PUBLISHED_HEADINGS = { is: "IS ↑", ssim: "SSIM ↑", fid: "FID ↓", lpips: "LPIPS ↓" };

function createViewer(zoom, content) {
  const viewer = createElement("div", { class: "viewer" }, content);
  zoom.attach(viewer, { wheelNeedsCtrl: true });
  return viewer;
}

/** Return a sentence that explains the scores of a group's `checkpoints`, or an empty string. */
function describeGroupScores(checkpoints, seedDifference) {
  const hasScore = (predicate) => checkpoints.some(({ scores }) => Object.keys(scores).some(predicate));
  return [
    hasScore(Boolean) && "Our scores were recorded on test pairs, not on this photo; arrows point to the better value.",
    hasScore((heading) => heading === "Difference") && "Difference is from the full model, on the person, in levels of 255.",
    seedDifference && `Another seed alone gives ${seedDifference.toFixed(1)}: a row near that makes no difference.`,
  ].filter(Boolean).join(" ");
}

/** Return the card of `checkpoint`. `headings` are the scores that any card of its group has. */
function createCheckpointCard(zoom, checkpoint, headings) {
  const { name, about, ablation_of: ablationOf, removes, look_for: lookFor, scores, published, wiring, warp, megabytes, steps } = checkpoint;
  const formatScore = (heading) => scores[heading]?.toFixed(heading === "Difference" || scores[heading] >= 10 ? 1 : 3) ?? "–";
  const scoreRows = headings.flatMap((heading) => [createElement("dt", {}, heading), createElement("dd", {}, formatScore(heading))]);
  const ownScores = headings.length ? [createElement("h3", {}, "Our scores"), createElement("dl", {}, ...scoreRows)] : [];
  // As running text in a box of its own: a column beside ours would invite a comparison across protocols.
  const formatPublished = ([metric, value]) =>
    `${PUBLISHED_HEADINGS[metric]} ${value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 4 })}`.replaceAll(" ", "\u00a0");
  const publishedScores = published
    ? [createElement("h3", {}, published.label), createElement("p", {}, Object.entries(published.scores).map(formatPublished).join(", "))]
    : [];
  const facts = wiring ? `${wiring}; warp: ${warp}; ${megabytes} MB; ${steps || "unknown"} steps; ` : "";
  const caption = createElement(
    "figcaption",
    {},
    createElement("b", {}, name),
    createElement("p", { class: "removes" }, [about && !ablationOf && `${about}.`, removes].filter(Boolean).join(" ")),
    createElement("p", { class: "look-for" }, lookFor ?? ""),
    createElement("div", { class: "scores" }, ...ownScores),
    createElement("div", { class: "published" }, ...publishedScores),
    createElement("p", { class: "facts" }, facts, createElement("span")),
  );
  const viewer = createViewer(zoom, createElement("p", { class: "placeholder" }, "Rendering…"));
  return createElement("figure", { class: "card", "data-name": name }, viewer, caption);
}

/** Show a response of `render_result`, or its `error`, in `card`. */
function showCardResult(card, { image, milliseconds, error }) {
  const content = error ? createElement("p", { class: "placeholder" }, error.message) : createElement("img", { src: image, alt: card.dataset.name, draggable: false });
  $(".viewer", card).replaceChildren(content);
  $(".facts span", card).textContent = error ? "" : `rendered in ${milliseconds} ms`;
}
