// The kernel sends plotly.js once for the whole page, so nothing comes from the internet.
function library(model) {
  if (window.dvkitPlotly) return window.dvkitPlotly;
  return new Promise((resolve) => {
    model.on("msg:custom", (_, [script]) => {
      if (!window.dvkitPlotly) {
        const module = { exports: {} };
        new Function("module", "exports", new TextDecoder().decode(script))(module, module.exports);
        window.dvkitPlotly = module.exports;
      }
      resolve(window.dvkitPlotly);
    });
    model.send({ wanted: "plotly.js" });
  });
}

function render({ model, el }) {
  const title = el.appendChild(document.createElement("b"));
  const plot = el.appendChild(document.createElement("div"));
  let listening = false;
  const draw = async () => {
    plot.hidden = !model.get("figure");
    title.textContent = plot.hidden ? "" : JSON.parse(model.get("figure")).title;
    if (plot.hidden) return;
    plot.style.height = `${JSON.parse(model.get("figure")).layout.height}px`;
    const Plotly = await library(model);
    const { data, layout } = JSON.parse(model.get("figure"));
    layout.font = { ...layout.font, color: getComputedStyle(el).color };
    await Plotly.react(plot, data, layout, { displayModeBar: false, showSendToCloud: false });
    if (listening) return;
    listening = true;
    plot.on("plotly_click", ({ points }) => model.send({ x: String(points[0].x) }));
    new ResizeObserver(() => plot.offsetParent && Plotly.Plots.resize(plot)).observe(el);
  };
  model.on("change:figure", draw);
  draw();
}

export default { render };
