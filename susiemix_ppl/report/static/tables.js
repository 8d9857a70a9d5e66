// Tables that can be sorted, searched, filtered and printed whole. See columns.py for their data.

const LEAST_WIDTH = { name: 130, word: 76, prose: 230, line: 2000, number: 76, p: 84 };
const GROWTH = { name: 2, prose: 5 };

function rowsOf({ length, columns }) {
  const rows = Array.from({ length }, (_, index) => ({ index }));
  for (const { name, values } of columns) values.forEach((value, i) => (rows[i][name] = value));
  return rows;
}

const shownColumns = ({ columns }) => columns.filter(({ title }) => title);

function cellOf(row, column, isFirst) {
  const text = formatted(row[column.name], column);
  const className = text.length > 24 ? "long" : column.kind;
  if (isFirst && row.page) return element("a", { href: row.page, className }, text);
  const cell = element("span", { className }, text);
  if (isFirst && row.colour) {
    cell.prepend(element("span", { className: "dot", style: `background: ${row.colour}` }));
  }
  return cell;
}

function definitionOf(column, index) {
  const isNumber = ["number", "p"].includes(column.kind);
  const longestWord = Math.max(...column.title.split(" ").map((word) => word.length));
  const longest = column.values.reduce((most, v) => Math.max(most, String(v ?? "").length), 0);
  const wanted = column.kind === "prose" ? 0 : Math.min(16 + 9.6 * longest, 210);
  // The kind "p" holds −log10 p, so its order is reversed.
  const byP = (a, b) => (b ?? -1) - (a ?? -1);
  return {
    field: column.name,
    // Tabulator reads a title as HTML.
    title: element("span", { title: column.meaning ?? "" }, column.title).outerHTML,
    formatter: (cell) => cellOf(cell.getData(), column, index === 0),
    sorter: column.kind === "p" ? byP : isNumber ? "number" : "alphanum",
    sorterParams: { alignEmptyValues: "bottom" },
    headerSortStartingDir: column.kind === "number" ? "desc" : "asc",
    minWidth: Math.ceil(Math.max(LEAST_WIDTH[column.kind], 36 + 8.5 * longestWord, wanted)),
    widthGrow: GROWTH[column.kind] ?? 1,
    responsive: index,
    print: column.name !== "found",
  };
}

// The columns for which a screen is too narrow go on a line under their row.
function underRow(cells, columns) {
  const filled = cells.filter(({ value }) => value.textContent);
  const titleOf = (field) => columns.find(({ name }) => name === field).title;
  const pair = ({ field, value }) =>
    element(
      "span",
      {},
      element("i", {}, titleOf(field).replaceAll(" ", "\u00a0")),
      "\u00a0",
      value,
      " ",
    );
  return filled.length ? element("div", {}, ...filled.map(pair)) : "";
}

// A search also fills the column `found` with those of a row's members that it finds.
function matches(row, query, columns) {
  const has = (text) =>
    String(text ?? "")
      .toLowerCase()
      .includes(query);
  if ("members" in row) {
    const found = query && has(row.members) ? row.members.split("\n").filter(has) : [];
    const more = found.length > 3 ? [`and ${found.length - 3} more`] : [];
    row.found = [...found.slice(0, 3), ...more].join("\n");
  }
  return !query || row.found || columns.some(({ name }) => has(row[name]));
}

function drawTable(place, data) {
  const rows = rowsOf(data);
  const columns = shownColumns(data).filter((c) => c.name === "found" || !c.values.every(isBlank));
  const searched = columns.filter(
    ({ kind, name }) => name === "position" || !["number", "p"].includes(kind),
  );
  const views = new Map(data.views.map(([label, indices]) => [label, indices.map((i) => rows[i])]));
  views.set("All", rows);

  const labels = [...views.keys()];
  const counted = labels.map(
    (label) => `${label} (${views.get(label).length.toLocaleString("en")})`,
  );
  const view = menu("Rows to show", counted, () => {
    isViewChosen = true;
    update();
  });
  const search = element("input", {
    type: "search",
    placeholder: `Search: ${place.dataset.search}`,
    ariaLabel: "Search",
  });
  const printedChoice = element("p", { className: "on-paper quiet" });
  let isViewChosen = false;

  function chosenRows() {
    const query = search.value.trim().toLowerCase();
    if (!isViewChosen) view.selectedIndex = query ? labels.indexOf("All") : 0;
    const label = labels[view.selectedIndex];
    printedChoice.textContent = [label !== "All" && label, query && `“${query}”`]
      .filter(Boolean)
      .join(", ");
    const chosen = views.get(label).filter((row) => matches(row, query, searched));
    return chosen.sort((a, b) => a.order - b.order || 0);
  }

  const update = () => table.setData(chosenRows());
  const holder = element("div");
  if (place.dataset.search) {
    place.append(element("div", { className: "controls" }, search, labels.length > 1 ? view : ""));
  }
  place.append(printedChoice, holder);
  const table = new Tabulator(holder, {
    data: chosenRows(),
    index: "index",
    columns: columns.map(definitionOf),
    columnDefaults: { headerWordWrap: true, variableHeight: true, resizable: false },
    layout: "fitColumns",
    renderVertical: "basic",
    responsiveLayout: "collapse",
    responsiveLayoutCollapseFormatter: (cells) => underRow(cells, columns),
    rowFormatter: (row) =>
      row.getElement().classList.toggle("trouble", Boolean(row.getData().trouble)),
    pagination: true,
    paginationSize: Number(place.dataset.rows),
    paginationCounter: "rows",
    paginationButtonCount: 3,
    placeholder: "Nothing matches.",
    printAsHtml: true,
    printStyled: false,
    printRowRange: "active",
  });
  let pending;
  search.oninput = () => {
    clearTimeout(pending);
    pending = setTimeout(update, 150);
  };
  return new Promise((resolve) => table.on("tableBuilt", resolve));
}
