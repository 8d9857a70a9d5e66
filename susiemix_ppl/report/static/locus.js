// Association above and PIP below, along one axis that zooms.

function locusFigure({ locus, variants }) {
  const rows = rowsOf(variants);
  const { signals, r2Colours } = locus;
  const grey = r2Colours[0][1];
  const withLD = signals.filter(({ name }) => `r2_${name}` in rows[0]);
  const leadOf = ({ members }) => rows[members[0]];
  const labelOf = (s) =>
    `${s.name}${s.isTentative ? " (tentative)" : ""}: ${leadOf(s).variant.slice(0, 26)}`;

  function keyHeight(width) {
    const widest = Math.max(1, ...signals.map((signal) => 26 + 7 * labelOf(signal).length));
    return 22 * Math.ceil(signals.length / Math.max(1, Math.floor((width - 60) / widest)));
  }

  function span(some, margin) {
    const low = some.reduce((least, { x }) => Math.min(least, x), Infinity);
    const high = some.reduce((most, { x }) => Math.max(most, x), -Infinity);
    const room = margin * (high - low) || (locus.axis.endsWith("(Mb)") ? 0.005 : 5);
    return [low - room, high + room];
  }

  const whole = span(rows, 0.02);
  const shown = { range: whole, references: withLD, p: "p" };

  function points(panel, some, settings) {
    const y = panel ? "pip" : shown.p;
    const data = some.filter((row) => row[y] !== null).map((row) => [row.x, row[y], row.index]);
    const place = { xAxisIndex: panel, yAxisIndex: panel };
    return {
      type: "scatter",
      data,
      symbolSize: 7,
      progressive: 0,
      clip: false,
      ...place,
      ...settings,
    };
  }

  function lead(panel, signal) {
    const [color, borderColor] = signal.isTentative
      ? ["white", signal.colour]
      : [signal.colour, INK];
    return points(panel, [leadOf(signal)], {
      symbol: "diamond",
      symbolSize: 14,
      z: signal.isTentative ? 4 : 5,
      itemStyle: { color, borderColor, borderWidth: 1.2, opacity: 1 },
      label: { ...LABEL, show: panel === 1, position: "top", formatter: () => signal.name },
    });
  }

  function association(large) {
    const fifths = r2Colours.map(() => []);
    for (const row of rows.filter(({ aside }) => !aside)) {
      const r2 = Math.max(0, ...shown.references.map(({ name }) => row[`r2_${name}`]));
      fifths[Math.min(Math.floor(5 * r2), 4)].push(row);
    }
    const series = r2Colours.map(([name, color], k) =>
      points(0, fifths[k], { name, color, large }),
    );
    series[0].markLine = dashed([{ yAxis: locus.genomeWide }]);
    const aside = rows.filter((row) => row.aside);
    return [
      ...series,
      points(0, aside, { name: "left out", symbol: "triangle", color: INK, large }),
    ];
  }

  function probabilities(large) {
    const members = new Set(signals.flatMap((signal) => signal.members));
    const others = rows.filter((row) => !row.aside && !members.has(row.index));
    const ofSignal = (signal) =>
      points(
        1,
        signal.members.map((index) => rows[index]),
        {
          name: labelOf(signal),
          color: signal.colour,
          symbol: signal.isTentative ? "emptyCircle" : "circle",
          z: signal.isTentative ? 2 : 3,
          large,
        },
      );
    return [points(1, others, { color: grey, large }), ...signals.map(ofSignal)];
  }

  function keys(width, series) {
    const style = {
      left: 50,
      right: 0,
      itemWidth: 10,
      itemHeight: 10,
      itemGap: 8,
      selectedMode: false,
    };
    const [only] = shown.references;
    const reference =
      shown.references.length > 1 ? "the lead in strongest LD" : only && leadOf(only).variant;
    const names = only ? r2Colours.map(([name]) => name) : [];
    if (series.some(({ name, data }) => name === "left out" && data.length)) names.push("left out");
    const text = [shown.cohort && `In ${shown.cohort}`, only && `r² with ${reference}`]
      .filter(Boolean)
      .join(": ");
    return {
      graphic: { type: "text", left: 55, top: 28, style: { text, fill: INK, fontSize: 12 } },
      legend: [
        { ...style, top: 40, data: names },
        { ...style, top: 282, data: signals.map(labelOf) },
      ],
    };
  }

  function option(width, isStill) {
    const leads = signals.flatMap((signal) => [lead(0, signal), lead(1, signal)]);
    const series = [...association(!isStill), ...probabilities(!isStill), ...leads];
    const [min, max] = isStill ? shown.range : whole;
    const x = (gridIndex, name) =>
      axis(name, 28, {
        gridIndex,
        min,
        max,
        splitNumber: width > 500 ? 6 : 3,
        axisLabel: {
          show: Boolean(name),
          showMinLabel: false,
          showMaxLabel: false,
          hideOverlap: true,
        },
        axisPointer: {
          show: true,
          triggerTooltip: false,
          triggerEmphasis: false,
          label: { show: false },
        },
      });
    const zoom = { xAxisIndex: [0, 1], startValue: shown.range[0], endValue: shown.range[1] };
    const sides = { left: 58, right: 14, outerBoundsMode: "none" };
    return {
      ...keys(width, series),
      series,
      grid: [
        { ...sides, top: 86, height: 184 },
        { ...sides, top: 308 + keyHeight(width), height: 160 },
      ],
      xAxis: [x(0, ""), x(1, locus.axis)],
      yAxis: [
        axis("−log₁₀ p", 42, { gridIndex: 0, min: 0, splitNumber: 4 }),
        axis("PIP", 42, {
          gridIndex: 1,
          min: 0,
          max: ({ max }) => (max > 0.8 ? 1 : null),
          splitNumber: 5,
        }),
      ],
      axisPointer: { link: [{ xAxisIndex: "all" }] },
      dataZoom: [
        { ...zoom, type: "inside", preventDefaultMouseMove: false },
        {
          ...zoom,
          show: !isStill,
          left: 58,
          right: 16,
          bottom: 6,
          height: 20,
          showDataShadow: false,
          showDetail: false,
          brushSelect: false,
        },
      ],
      tooltip: tooltip(({ value }) => described(rows[value[2]], shownColumns(variants))),
    };
  }

  function controls(chart, redraw) {
    const choose = (choices) => (event) => {
      Object.assign(shown, choices[event.target.selectedIndex]);
      redraw();
    };
    const zoomTo = (range) => () => {
      shown.range = range;
      redraw();
    };
    chart.on("datazoom", (event) => {
      const { start, end } = event.batch?.[0] ?? event;
      shown.range = [start, end].map(
        (percent) => whole[0] + ((whole[1] - whole[0]) * percent) / 100,
      );
    });
    const around = ({ members }) => {
      const [low, high] = span(
        members.map((index) => rows[index]),
        0.15,
      );
      return [Math.max(low, whole[0]), Math.min(high, whole[1])];
    };
    const all = [
      button("Whole locus", zoomTo(whole)),
      ...signals.map((s) => button(`Zoom to ${s.name}`, zoomTo(around(s)))),
    ];
    if (withLD.length > 1) {
      const labels = ["r² with any lead", ...withLD.map(({ name }) => `r² with ${name}`)];
      all.push(
        menu(
          "Colours",
          labels,
          choose([withLD, ...withLD.map((s) => [s])].map((references) => ({ references }))),
        ),
      );
    }
    if (locus.cohorts.length > 1) {
      const choices = [
        { p: "p", cohort: "" },
        ...locus.cohorts.map((cohort, c) => ({ p: `p${c}`, cohort })),
      ];
      const title = locus.kind === "trait" ? "Trait" : "Cohort";
      all.push(menu(title, [`All ${locus.kind}s`, ...locus.cohorts], choose(choices)));
    }
    return all;
  }

  return { title: locus.title, height: (width) => 544 + keyHeight(width), option, controls };
}
