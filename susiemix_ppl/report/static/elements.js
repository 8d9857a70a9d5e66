// Users' text reaches a page only through these, as text nodes, so it is never read as HTML.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(label, onclick) {
  return element("button", { type: "button", onclick }, label);
}

function menu(ariaLabel, labels, onchange) {
  const options = labels.map((label) => element("option", {}, label));
  return element("select", { ariaLabel, onchange }, ...options);
}

const isBlank = (value) => value === null || value === undefined || value === "";

function formatted(value, { kind, digits }) {
  if (isBlank(value)) return "";
  if (kind === "p") return pValue(value);
  if (kind !== "number") return value;
  return digits ? value.toFixed(digits) : value.toLocaleString("en");
}

// From −log10 p, since the smallest p-values are beyond a float.
function pValue(minusLog) {
  if (minusLog < 3) return (10 ** -minusLog).toPrecision(2);
  const [mantissa, carry] = (10 ** (Math.ceil(minusLog) - minusLog)).toExponential(1).split("e");
  return `${mantissa}e${Number(carry) - Math.ceil(minusLog)}`;
}
