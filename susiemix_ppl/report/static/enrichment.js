// A forest plot: each annotation's fold enrichment and its interval, on a log scale.

function enrichmentFigure({ enrichment }) {
  const rows = rowsOf(enrichment);
  const color = "#0072b2";
  const interval = ({ lower, upper, index }) => ({
    type: "line",
    data: [
      [lower, index],
      [upper, index],
    ],
    color,
    symbol: "none",
    silent: true,
  });
  const estimates = {
    type: "scatter",
    data: rows.map(({ estimate, index }) => [estimate, index]),
    itemStyle: { color, opacity: 1 },
    markLine: dashed([{ xAxis: 0 }]),
  };
  const fold = (log) => String(Number(Math.exp(log).toPrecision(2)));
  const low = Math.floor(Math.min(0, ...rows.map(({ lower }) => lower)) / Math.LN2 - 0.01);
  const high = Math.ceil(Math.max(0, ...rows.map(({ upper }) => upper)) / Math.LN2 + 0.01);
  const step = Math.ceil((high - low) / 6);
  const [min, max] = [Math.floor(low / step), Math.ceil(high / step)].map(
    (k) => k * step * Math.LN2,
  );
  const option = (width) => ({
    grid: { left: 10, right: 20, top: 34, bottom: 46 },
    xAxis: axis("Fold enrichment (95% interval)", 28, {
      min,
      max,
      interval: step * Math.LN2,
      axisLabel: { formatter: fold },
    }),
    yAxis: {
      type: "category",
      inverse: true,
      data: rows.map(({ annotation }) => annotation),
      axisLine: { onZero: false },
      axisLabel: { interval: 0, width: 0.35 * width, overflow: "truncate", color: INK },
    },
    series: [...rows.map(interval), estimates],
    tooltip: tooltip(({ dataIndex }) => described(rows[dataIndex], shownColumns(enrichment))),
  });
  return { title: "Enrichment of causal variants", height: () => 90 + 28 * rows.length, option };
}
