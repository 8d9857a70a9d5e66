// Several traits or cohorts: a grid of sets by name, and a strip of association for each.

function sharingFigure({ locus, effects }) {
  const rows = rowsOf(effects);
  const sets = [...new Set(rows.map(({ set }) => set))];
  const colourOf = (set) => locus.signals.find(({ name }) => name === set).colour;
  const point = ({ set, name, effect, lfsr }) => {
    const isSure = lfsr !== null && lfsr < locus.sureSign;
    return {
      value: [sets.indexOf(set), locus.cohorts.indexOf(name)],
      symbol: lfsr === null ? "none" : isSure ? "triangle" : "circle",
      symbolSize: isSure ? 15 : 5,
      symbolRotate: effect < 0 ? 180 : 0,
      itemStyle: { color: isSure ? colourOf(set) : locus.r2Colours[0][1], opacity: 1 },
    };
  };
  const category = (data, axisLabel) => ({
    type: "category",
    data,
    splitLine: { show: true },
    axisTick: { show: false },
    axisLabel: { interval: 0, color: INK, ...axisLabel },
  });
  const option = (width) => ({
    grid: { left: 0.25 * width, width: Math.min(0.7 * width, 70 * sets.length), top: 56, bottom: 8 },
    xAxis: { ...category(sets), position: "top" },
    yAxis: { ...category(locus.cohorts, { width: 0.23 * width, overflow: "truncate" }), inverse: true },
    series: [{ type: "scatter", data: rows.map(point) }],
    tooltip: tooltip(({ dataIndex }) => described(rows[dataIndex], shownColumns(effects))),
  });
  const height = () => 64 + 24 * locus.cohorts.length;
  return { title: `${locus.title}: effects by ${locus.kind}`, height, option };
}

function traitsFigure({ locus, variants }) {
  const rows = rowsOf(variants);
  const [top, strip, gap] = [44, 56, 22];
  const sets = locus.signals.filter(({ isTentative }) => !isTentative);
  const last = locus.cohorts.length - 1;

  function points(t, some, settings) {
    const data = some
      .filter((row) => row[`p${t}`] !== null)
      .map((row) => [row.x, row[`p${t}`], row.index]);
    return { type: "scatter", data, xAxisIndex: t, yAxisIndex: t, progressive: 0, ...settings };
  }

  function series(t, large) {
    const markLine = dashed([{ yAxis: locus.genomeWide }]);
    const ofSet = ({ members, colour }) =>
      points(
        t,
        members.map((index) => rows[index]),
        { color: colour, symbolSize: 7, z: 3 },
      );
    const others = { color: locus.r2Colours[0][1], symbolSize: 4, large, markLine };
    return [points(t, rows, others), ...sets.map(ofSet)];
  }

  const option = (width, isStill) => ({
    grid: locus.cohorts.map((_, t) => ({
      left: 58,
      right: 14,
      top: top + t * (strip + gap),
      height: strip,
      outerBoundsMode: "none",
    })),
    graphic: locus.cohorts.map((text, t) => ({
      type: "text",
      left: 62,
      top: top + t * (strip + gap) - 14,
      style: { text, fill: INK, fontSize: 12, width: width - 80, overflow: "truncate" },
    })),
    xAxis: locus.cohorts.map((_, t) =>
      axis(t === last ? locus.axis : "", 28, {
        gridIndex: t,
        min: "dataMin",
        max: "dataMax",
        axisLabel: { show: t === last, showMinLabel: false, showMaxLabel: false },
      }),
    ),
    yAxis: locus.cohorts.map((_, t) =>
      axis("−log₁₀ p", 38, {
        gridIndex: t,
        min: 0,
        max: ({ max }) => Math.ceil(Math.max(max, 8)),
        interval: Infinity,
        nameTextStyle: { color: INK, fontSize: 11 },
      }),
    ),
    series: locus.cohorts.flatMap((_, t) => series(t, !isStill)),
    tooltip: tooltip(({ value }) => described(rows[value[2]], shownColumns(variants))),
  });
  const height = () => top + locus.cohorts.length * (strip + gap) + 26;
  return { title: `${locus.title}: each trait`, height, option };
}
