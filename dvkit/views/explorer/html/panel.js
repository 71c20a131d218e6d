// Shows the HTML that Python wrote, and tells Python which of its elements was clicked.
function render({ model, el }) {
  const actors = () => [...el.querySelectorAll("[data-action]")];
  const draw = () => {
    const focused = actors().indexOf(document.activeElement);
    el.innerHTML = model.get("html");
    actors()[focused]?.focus({ preventScroll: true });
  };
  el.addEventListener("click", async ({ target }) => {
    const actor = target.closest("[data-action]");
    const copier = target.closest("[data-copy]");
    if (actor) model.send({ action: Number(actor.dataset.action) });
    if (copier) {
      await navigator.clipboard.writeText(copier.parentElement.querySelector("pre").textContent);
      copier.textContent = "Copied";
    }
  });
  el.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("[data-action]")) {
      // JupyterLab would take the key to mean "edit this cell".
      event.stopPropagation();
      event.preventDefault();
      event.target.click();
    }
  });
  model.on("change:html", draw);
  draw();
}

export default { render };
