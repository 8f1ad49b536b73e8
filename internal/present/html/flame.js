// Draws the flame graph of flame.go. Names reach the page only through textContent.
"use strict";

const ROW_PX = 21, LEAST_BOX_PX = 1.5, LEAST_LABEL_PX = 28;
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const searchable = data.frames.map(frame => `${frame.name} ${frame.where ?? ""}`.toLowerCase());

let nodes; // of the chosen graph: {frame, parent, children, total}, the root first
let zoomed;
const nodeOfBox = new WeakMap();

function format(value) {
  const unit = data.types[byId("type").selectedIndex].unit;
  const steps = { nanoseconds: ["ns", "us", "ms", "s"], bytes: ["B", "kB", "MB", "GB"] }[unit];
  if (!steps) return value.toLocaleString("en");
  let step = 0;
  for (; value >= 999.5 && step < steps.length - 1; step++) value /= 1000;
  return `${step === 0 || value >= 100 ? Math.round(value) : value.toPrecision(3)} ${steps[step]}`;
}

const withShare = value => `${format(value)} (${(100 * value / nodes[0].total).toFixed(1)}%)`;

function build() {
  const tree = byId("full").checked ? data.full : data.brief;
  nodes = tree.frames.map(frame => ({ frame, parent: null, children: [], total: 0 }));
  const triples = tree.values[byId("type").selectedIndex] ?? [];
  for (let i = 0; i < triples.length; i += 3) {
    nodes[triples[i]].total = triples[i + 1] + (byId("whole").checked ? triples[i + 2] : 0);
  }
  for (let i = nodes.length - 1; i > 0; i--) {
    const node = nodes[i];
    if (node.total === 0) continue;
    node.parent = nodes[i - tree.up[i]];
    node.parent.total += node.total;
    node.parent.children.push(node);
  }
  for (const node of nodes) node.children.sort((a, b) => b.total - a.total);
  zoomed = nodes[0];
  draw();
}

// A query that ends in a line number does not match longer numbers.
function search() {
  const query = byId("search").value.trim().toLowerCase();
  const matches = /:\d+$/.test(query) ? text => text.endsWith(query) : text => text.includes(query);
  const found = searchable.map(text => query !== "" && matches(text));
  let total = 0;
  for (const pending = [nodes[0]]; pending.length > 0;) {
    const node = pending.pop();
    if (found[node.frame]) total += node.total;
    else for (const child of node.children) pending.push(child);
  }
  byId("matched").textContent = query === "" ? "" : total > 0 ? `matches ${withShare(total)}` : "no match";
  return found;
}

function draw() {
  const flame = byId("flame"), found = search(), widthPx = flame.clientWidth;
  byId("reset").disabled = zoomed === nodes[0];
  if (nodes[0].total === 0) {
    flame.style.height = "";
    flame.textContent = "Nothing of this type was recorded here.";
    return;
  }
  const boxes = document.createDocumentFragment();
  let rows = 0;
  const addBox = (node, row, left, width) => {
    const frame = data.frames[node.frame], box = boxes.appendChild(document.createElement("div"));
    box.className = found[node.frame] ? `${frame.kind} found` : frame.kind;
    box.style.cssText = `top:${row * ROW_PX}px;left:${100 * left}%;width:${100 * width}%`;
    if (width * widthPx >= LEAST_LABEL_PX) {
      box.textContent = frame.name;
      const aside = node.parent ? frame.where : format(node.total);
      if (aside) box.appendChild(document.createElement("small")).textContent = aside;
    }
    nodeOfBox.set(box, node);
    rows = Math.max(rows, row + 1);
    return box;
  };
  const callers = [];
  for (let node = zoomed.parent; node; node = node.parent) callers.unshift(node);
  callers.forEach((node, row) => addBox(node, row, 0, 1).classList.add("above"));
  for (const pending = [[zoomed, callers.length, 0]]; pending.length > 0;) {
    let [node, row, left] = pending.pop();
    addBox(node, row, left, node.total / zoomed.total);
    for (const child of node.children) {
      const width = child.total / zoomed.total;
      if (width * widthPx < LEAST_BOX_PX) break;
      pending.push([child, row + 1, left]);
      left += width;
    }
  }
  flame.style.height = `${rows * ROW_PX}px`;
  flame.replaceChildren(boxes);
}

function zoom(node) {
  zoomed = node;
  byId("tip").hidden = true;
  draw();
}

const nodeAt = event => nodeOfBox.get(event.target.closest("div"));

function showTip(event) {
  const node = nodeAt(event), tip = byId("tip");
  tip.hidden = !node;
  if (!node) return;
  const frame = data.frames[node.frame];
  tip.textContent = [frame.name, frame.where, withShare(node.total)].filter(Boolean).join("\n");
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  const below = event.clientY + 16;
  tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 8}px`;
}

for (const type of data.types) byId("type").add(new Option(`${type.name}: ${type.meaning}`, type.name, false, type.name === data.chosen));
for (const id of ["type", "full", "whole"]) byId(id).addEventListener("change", build);
byId("search").addEventListener("input", draw);
byId("reset").addEventListener("click", () => zoom(nodes[0]));
byId("flame").addEventListener("click", event => nodeAt(event) && zoom(nodeAt(event)));
byId("flame").addEventListener("mousemove", showTip);
byId("flame").addEventListener("mouseleave", () => { byId("tip").hidden = true; });
addEventListener("keydown", event => event.key === "Escape" && zoom(nodes[0]));
addEventListener("resize", draw);
for (const site of document.querySelectorAll(".site")) {
  site.addEventListener("click", () => {
    byId("type").value = site.parentElement.dataset.type;
    byId("search").value = site.dataset.search;
    build();
    byId("stacks").scrollIntoView();
  });
}
build();
