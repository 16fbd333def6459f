// The API tab: the parameters and code samples of each endpoint, as the server describes them in gradio_api/info.

function createApiView() {
  const LANGUAGE_TITLES = {
    python: "Python (pip install gradio_client)",
    javascript: "JavaScript (npm install @gradio/client)",
    bash: "Bash with cURL",
  };

  function createParameterRow({ parameter_name: name, parameter_has_default: hasDefault, parameter_default: value, python_type: { description } }) {
    const cells = [hasDefault ? (value ?? "none") : "required", description].map((text) => createElement("td", {}, text));
    return createElement("tr", {}, createElement("th", { scope: "row" }, name), ...cells);
  }

  function createSample(language, code) {
    const codeBlock = createElement("pre", { "data-language": language, tabindex: 0 }, code);
    // The clipboard exists only on https and localhost; elsewhere the button leaves the code selected.
    const onclick = () => {
      getSelection().selectAllChildren(codeBlock);
      navigator.clipboard?.writeText(code).catch(() => {});
    };
    const tools = createElement("span", { class: "tools" }, createElement("button", { onclick }, "Copy"));
    const header = createElement("div", { class: "panel-header" }, createElement("h2", {}, LANGUAGE_TITLES[language]), tools);
    return createElement("section", { class: "panel" }, header, codeBlock);
  }

  async function loadReference() {
    const { checkpoints } = await callServer("list_checkpoints");
    const response = await fetch("gradio_api/info?page=");
    const { description, parameters, code_snippets: samples } = (await response.json()).named_endpoints[$("#api-endpoint").value];
    $("#api-description").textContent = description;
    $("#api tbody").replaceChildren(...parameters.map(createParameterRow));
    $("#api-checkpoints").textContent = `Checkpoints on this server: ${checkpoints.map(({ name }) => name).join(", ")}.`;
    $("#api-samples").replaceChildren(...Object.keys(LANGUAGE_TITLES).map((language) => createSample(language, samples[language])));
  }

  const open = () => runAction(loadReference, $("#api"));
  $("#api-endpoint").onchange = open;
  return { open };
}
