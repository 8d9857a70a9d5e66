// The fit's PIPs against MCMC's, with the names of the variants at which they differ.

function comparisonFigure({ locus, pips, gap }) {
  const rows = rowsOf(pips);
  const height = (width) => Math.min(width, 440);
  const pointOf = (row) => [row.posterior, row.fit, row.index];
  const band = [
    [{ coord: [0, gap] }, { coord: [1 - gap, 1] }],
    [{ coord: [gap, 0] }, { coord: [1, 1 - gap] }],
  ];

  // From the bottom up, a name is lifted until it clears the one below.
  function named(plotHeight) {
    let lowestFree = 7;
    const differing = rows.filter(({ trouble }) => trouble).sort((a, b) => a.fit - b.fit);
    return differing.map((row) => {
      const level = Math.max(lowestFree, row.fit * plotHeight);
      lowestFree = level + 13;
      const offset = [0, row.fit * plotHeight - level];
      const position = row.posterior > 0.6 ? "left" : "right";
      return {
        value: pointOf(row),
        label: { ...LABEL, position, offset, formatter: () => row.variant },
      };
    });
  }

  const agreeing = rows.filter(({ trouble }) => !trouble).map(pointOf);
  const option = (width) => ({
    grid: { left: 58, right: 20, top: 60, bottom: 46 },
    legend: { top: 26, selectedMode: false, itemWidth: 10, itemHeight: 10 },
    xAxis: axis("PIP by MCMC", 28, { min: 0, max: 1 }),
    yAxis: axis("PIP in the fit", 40, { min: 0, max: 1 }),
    series: [
      { type: "scatter", name: "agrees", color: "#0072b2", data: agreeing, markLine: dashed(band) },
      { type: "scatter", name: "differs", color: "#d55e00", data: named(height(width) - 106) },
    ],
    tooltip: tooltip(({ value }) => described(rows[value[2]], shownColumns(pips))),
  });
  return { title: `${locus.title}: fit and MCMC`, height, option };
}
