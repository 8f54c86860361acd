// A prediction's rules, each with its facts drawn as a chain, and the predicted link as a dashed one beside it.
import { count, html, percent, svg } from "./shared.js";

const NODE_HEIGHT = 26, STEP = 60, LETTER = 7.4, LINE = 16;

function label(text, room, attributes) {
  const letters = [...text], most = Math.max(Math.floor(room / LETTER), 4);
  const shown = letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
  return svg("text", attributes, shown, svg("title", {}, text));
}

function wrapped(text, room, x, y) {
  const lines = text.match(new RegExp(`\\S.{0,${Math.max(Math.floor(room / LETTER) - 1, 4)}}(?=\\s|$)|\\S+`, "gu")).slice(0, 4);
  return lines.map((line, at) => label(line, room, { x, y: y + LINE * (at - (lines.length - 1) / 2) }));
}

function arrowhead(x, y, angle) {
  return svg("polygon", { points: "0,0 -9,-4 -9,4", transform: `translate(${x} ${y}) rotate(${angle})` });
}

function chainOf([subject, , object], facts) {
  const nodes = [[facts[0][0], facts[0][2]].includes(subject) ? subject : object];
  for (const [s, , o] of facts) nodes.push(s === nodes.at(-1) ? o : s);
  // The facts of a rule with constants start from one end and may never reach the other.
  const unreached = [subject, object].filter((end) => !nodes.includes(end));
  return { nodes: [...unreached, ...nodes], first: unreached.length };
}

function drawing(triple, facts, labels, width) {
  const { nodes, first } = chainOf(triple, facts);
  const box = Math.min(0.6 * width, 280), axis = 24;
  const middle = (at) => 1 + NODE_HEIGHT / 2 + at * STEP;
  const parts = facts.map(([s, p], step) => {
    const at = first + step, top = middle(at) + NODE_HEIGHT / 2, bottom = middle(at + 1) - NODE_HEIGHT / 2;
    return svg("g", { class: "link" },
      svg("path", { d: `M${axis} ${top}V${bottom}` }),
      s === nodes[at] ? arrowhead(axis, bottom, 90) : arrowhead(axis, top, -90),
      label(labels[p], box - axis, { x: axis + 10, y: (top + bottom) / 2 }));
  });
  const from = middle(nodes.indexOf(triple[0])), to = middle(nodes.lastIndexOf(triple[2]));
  parts.push(svg("g", { class: "link predicted" },
    svg("path", { d: `M${box + 1} ${from}h26V${to}h-20` }),
    arrowhead(box + 1, to, 180),
    ...wrapped(`${labels[triple[1]]}?`, width - box - 34, box + 34, (from + to) / 2)));
  nodes.forEach((node, at) => parts.push(
    svg("g", { class: node === triple[0] || node === triple[2] ? "node end" : "node" },
      svg("rect", { x: 1, y: middle(at) - NODE_HEIGHT / 2, width: box, height: NODE_HEIGHT, rx: 6 }),
      label(labels[node], box - 12, { x: 1 + box / 2, y: middle(at) }))));
  const height = middle(nodes.length - 1) + NODE_HEIGHT / 2 + 1;
  const spoken = facts.map((fact) => fact.map((term) => labels[term]).join(" ")).join("; ");
  return svg("svg", { width, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": spoken }, ...parts);
}

export function evidenceOf(triple, { rules, labels }, width) {
  if (!rules.length) return [html("p", { class: "rule quiet" }, "No rule is recorded for this prediction.")];
  const drawn = new Set();
  return rules.map(({ rule, confidence, support, facts: [facts] }) => {
    let grounds = html("p", { class: "quiet" }, facts ? "It rests on the same facts." : "The store shows no facts for it now.");
    if (facts && !drawn.has(String(facts))) grounds = drawing(triple, facts, labels, width);
    drawn.add(String(facts));
    return html("div", { class: "rule" },
      html("p", {}, html("strong", {}, `Rule: right ${percent(confidence)} of the time`), `, in ${count(support)} facts`),
      html("p", {}, ...rule.split(/ (?=if |and )/).map((clause) => html("code", {}, clause))),
      grounds);
  });
}
