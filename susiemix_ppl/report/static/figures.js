// A figure is { title, height(width), option(width), controls(chart, redraw) }. It is drawn on a
// canvas, which keeps up with tens of thousands of points, and again as SVG to be saved or printed.

const INK = "#1c2329";
const LABEL = { show: true, color: INK, textBorderColor: "white", textBorderWidth: 3 };
const PAPER_WIDTH = 700;

function axis(name, nameGap, settings) {
  return {
    type: "value",
    name,
    nameGap,
    nameLocation: "middle",
    nameTextStyle: { color: INK, fontSize: 13 },
    axisLine: { show: true, onZero: false },
    axisTick: { show: true },
    splitLine: { show: false },
    ...settings,
  };
}

function tooltip(linesOf) {
  const formatter = (point) => element("div", { className: "tooltip" }, linesOf(point).join("\n"));
  return { trigger: "item", confine: true, transitionDuration: 0, formatter };
}

function described(row, columns) {
  const [first, ...rest] = columns.filter(({ name }) => !isBlank(row[name]));
  return [row[first.name], ...rest.map((c) => `${c.title}: ${formatted(row[c.name], c)}`)];
}

function dashed(data) {
  const lineStyle = { color: "#7a838b", type: "dashed" };
  return { data, lineStyle, silent: true, symbol: "none", label: { show: false }, precision: -1 };
}

function optionOf(figure, width, isStill) {
  const textStyle = { fontSize: 15, color: INK, width: width - 20, overflow: "truncate" };
  return {
    animation: false,
    backgroundColor: "white",
    textStyle: { fontFamily: "Arial, Helvetica, sans-serif" },
    title: { text: figure.title, left: "center", top: 0, textStyle },
    ...figure.option(width, isStill),
  };
}

function svgOf(figure) {
  const size = { width: PAPER_WIDTH, height: figure.height(PAPER_WIDTH) };
  const chart = echarts.init(null, null, { renderer: "svg", ssr: true, ...size });
  chart.setOption(optionOf(figure, PAPER_WIDTH, true));
  const svg = chart.renderToSVGString();
  chart.dispose();
  return svg;
}

function drawFigure(place, figure) {
  const holder = element("div", { className: "chart" });
  const paper = element("div", { className: "on-paper" });
  place.prepend(holder, paper);
  holder.style.height = `${figure.height(holder.clientWidth)}px`;
  const chart = echarts.init(holder);

  function redraw() {
    holder.style.height = `${figure.height(holder.clientWidth)}px`;
    chart.resize();
    chart.setOption(optionOf(figure, holder.clientWidth, false), true);
  }

  function save() {
    const href = URL.createObjectURL(new Blob([svgOf(figure)], { type: "image/svg+xml" }));
    element("a", { href, download: `${figure.title.replace(/[^\w-]+/g, "_")}.svg` }).click();
  }

  function printAlone() {
    place.classList.add("alone");
    print();
  }

  redraw();
  const own = figure.controls?.(chart, redraw) ?? [];
  const saving = [button("Save as SVG", save), button("Print to PDF", printAlone)];
  place.prepend(element("div", { className: "controls" }, ...own, ...saving));

  new ResizeObserver(
    () => holder.clientWidth && holder.clientWidth !== chart.getWidth() && redraw(),
  ).observe(place);
  // A plain turn of the wheel scrolls the page.
  place.addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), true);
  addEventListener("beforeprint", () => {
    paper.replaceChildren(
      new DOMParser().parseFromString(svgOf(figure), "image/svg+xml").documentElement,
    );
  });
  addEventListener("afterprint", () => place.classList.remove("alone"));
}
