// Draws the flame graph of flame.go. Names reach the page only through textContent.
"use strict";

const ROW_PX = 21, LEAST_BOX_PX = 1.5, LEAST_LABEL_PX = 28;
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

let nodes; // of the chosen graph: {frame, parent, children, total}, the root first
let leftOut; // what the graph would gain from the rest of the run
let zoomed, focused;
const nodeOfBox = new WeakMap();

const chosenType = () => byId("type").selectedIndex;

function format(value) {
  const unit = data.types[chosenType()].unit;
  const steps = { nanoseconds: ["ns", "us", "ms", "s"], bytes: ["B", "kB", "MB", "GB"] }[unit];
  if (!steps) return value.toLocaleString("en");
  let step = 0;
  for (; value >= 999.5 && step < steps.length - 1; step++) value /= 1000;
  return `${step === 0 || value >= 100 ? Math.round(value) : value.toPrecision(3)} ${steps[step]}`;
}

const withShare = value => `${format(value)} (${(100 * value / nodes[0].total).toFixed(1)}%)`;

function describe(node) {
  const frame = data.frames[node.frame];
  return [frame.name, frame.where, withShare(node.total)].filter(Boolean);
}

function pathTo(node) {
  const path = [];
  for (; node; node = node.parent) path.unshift(node);
  return path;
}

// widest returns the widest of the outermost nodes below one that pass a test, and the sum of them all.
function widest(below, passes) {
  let best = null, total = 0;
  for (const pending = [...below.children]; pending.length > 0;) {
    const node = pending.pop();
    if (!passes(node)) {
      for (const child of node.children) pending.push(child);
      continue;
    }
    total += node.total;
    if (!best || node.total > best.total) best = node;
  }
  return { best, total };
}

// build keeps the zoom, as far as the new graph has the same frames.
function build() {
  const before = pathTo(zoomed).slice(1), tree = byId("full").checked ? data.full : data.brief;
  nodes = tree.frames.map(frame => ({ frame, parent: null, children: [], total: 0 }));
  const triples = tree.values[chosenType()] ?? [], isWhole = byId("whole").checked;
  leftOut = 0;
  for (let i = 0; i < triples.length; i += 3) {
    nodes[triples[i]].total = triples[i + 1] + (isWhole ? triples[i + 2] : 0);
    leftOut += isWhole ? 0 : triples[i + 2];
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
  for (const { frame } of before) zoomed = widest(zoomed, node => node.frame === frame).best ?? zoomed;
  focused = zoomed;
}

// matchingFrames takes words in any order, so that a name can be pasted as the page prints it.
// A line number must be the frame's own, unless the frame has none.
function matchingFrames() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(word => word !== "" && word !== "in");
  return data.frames.map(frame => {
    const where = (frame.where ?? "").toLowerCase(), text = `${frame.name.toLowerCase()} ${where}`;
    const has = word => /:\d+$/.test(word) ? where.endsWith(word) || where === word.replace(/:\d+$/, "") : text.includes(word);
    return words.length > 0 && words.every(has);
  });
}

// reveal sets the controls to the first graph that has one of some frames, or leaves them as they are.
// It tries the library frames before it turns to another of the sample types.
function reveal(found, types) {
  const has = () => widest(nodes[0], node => found[node.frame]).best !== null;
  if (has() || !found.includes(true)) return;
  const show = (type, full) => {
    byId("type").value = type;
    byId("full").checked = full;
    build();
    return has();
  };
  const type = byId("type").value, full = byId("full").checked;
  if (![type, ...types].some(other => show(other, false) || show(other, true))) show(type, full);
}

// search zooms to a match that is too thin to read, and returns the sum of them all.
function search(otherTypes) {
  const found = matchingFrames();
  reveal(found, otherTypes);
  const { best, total } = widest(nodes[0], node => found[node.frame]);
  if (best && (!pathTo(best).includes(zoomed) || best.total / zoomed.total * byId("flame").clientWidth < 3 * LEAST_LABEL_PX)) {
    zoomed = focused = pathTo(best).find(node => best.total / node.total * byId("flame").clientWidth >= 3 * LEAST_LABEL_PX) ?? best;
  }
  draw();
  return total;
}

// showSite finds a line that was clicked, and says why the graph gives it another time than the page does.
// The line of a finding may be one that launches, or host code, and so be in a graph of another type.
function showSite(site) {
  const { type, time } = site.closest("[data-type]").dataset, counted = Number(time);
  byId("type").value = type;
  byId("search").value = site.dataset.search;
  zoomed = undefined;
  build();
  const total = search(["wait_cause", "gpu_time", "host_time"].filter(name => data.types.some(type => type.name === name)));
  if (counted > 0 && Math.abs(total - counted) > total / 20) {
    byId("matched").textContent += byId("type").value !== type ? `; the ${format(counted)} above is the waiting that it causes`
      : total > counted ? `, with all that it calls; ${format(counted)} of that is counted above` : `, of the ${format(counted)} above`;
  }
  byId("stacks").scrollIntoView();
}

function draw() {
  const flame = byId("flame"), found = matchingFrames(), widthPx = flame.clientWidth, hadFocus = flame.contains(document.activeElement);
  const matched = widest(nodes[0], node => found[node.frame]).total;
  byId("matched").textContent = byId("search").value.trim() === "" ? "" : matched > 0 ? `matches ${withShare(matched)}` : "no match";
  byId("reset").disabled = zoomed === nodes[0];
  if (nodes[0].total === 0) {
    flame.style.height = "";
    flame.textContent = leftOut > 0
      ? `There is none of this in the part that repeats. The rest of the run has ${format(leftOut)}: tick the second box to see it.`
      : "Nothing of this type was recorded.";
    return;
  }
  const boxes = document.createDocumentFragment();
  let rows = 0, focusedBox;
  const addBox = (node, row, left, width) => {
    const frame = data.frames[node.frame], box = boxes.appendChild(document.createElement("div"));
    box.className = found[node.frame] ? `${frame.kind} found` : frame.kind;
    box.style.cssText = `top:${row * ROW_PX}px;left:${100 * left}%;width:${100 * width}%`;
    if (width * widthPx >= LEAST_LABEL_PX) {
      box.textContent = frame.name;
      const aside = node.parent ? frame.where : format(node.total) + (leftOut > 0 ? " in the part that repeats" : "");
      if (aside) box.appendChild(document.createElement("small")).textContent = aside;
    }
    if (node === focused) focusedBox = Object.assign(box, { tabIndex: 0, role: "button", ariaLabel: describe(node).join(", ") });
    nodeOfBox.set(box, node);
    rows = Math.max(rows, row + 1);
    return box;
  };
  const callers = pathTo(zoomed.parent);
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
  // The keys can reach a box that is too thin to draw, or one beside the zoom.
  if (!focusedBox) return zoom(focused);
  flame.style.height = `${rows * ROW_PX}px`;
  flame.replaceChildren(boxes);
  if (hadFocus) focusedBox.focus({ preventScroll: !focusedBox.matches(":focus-visible") });
}

function zoom(node) {
  zoomed = focused = node;
  byId("tip").hidden = true;
  draw();
}

const nodeAt = event => nodeOfBox.get(event.target.closest("div"));

function showTip(node, x, y) {
  const tip = byId("tip");
  tip.hidden = !node;
  if (!node) return;
  tip.textContent = describe(node).join("\n");
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + 16 + tip.offsetHeight < innerHeight ? y + 16 : y - tip.offsetHeight - 8}px`;
}

function pressKey(event) {
  const siblings = focused.parent?.children ?? [], index = siblings.indexOf(focused);
  const moves = { ArrowUp: focused.parent, ArrowDown: focused.children[0], ArrowLeft: siblings[index - 1], ArrowRight: siblings[index + 1] };
  if (event.key === "Enter" || event.key === " ") zoomed = focused;
  else if (event.key in moves) focused = moves[event.key] ?? focused;
  else return;
  event.preventDefault();
  draw();
  document.activeElement.scrollIntoView({ block: "nearest" });
  const box = document.activeElement.getBoundingClientRect();
  showTip(focused, box.left, box.bottom - 10);
}

function rebuild() {
  build();
  draw();
}

for (const type of data.types) byId("type").add(new Option(`${type.name}: ${type.meaning}`, type.name, false, type.name === data.chosen));
for (const id of ["type", "full", "whole"]) byId(id).addEventListener("change", rebuild);
byId("search").addEventListener("input", () => search([]));
byId("reset").addEventListener("click", () => zoom(nodes[0]));
byId("flame").addEventListener("click", event => nodeAt(event) && zoom(nodeAt(event)));
byId("flame").addEventListener("keydown", pressKey);
byId("flame").addEventListener("mousemove", event => showTip(nodeAt(event), event.clientX, event.clientY));
for (const type of ["mouseleave", "focusout"]) byId("flame").addEventListener(type, () => showTip(null));
addEventListener("keydown", event => event.key === "Escape" && zoom(nodes[0]));
addEventListener("resize", draw);
// Going back to the page restores its controls after this script has run.
addEventListener("pageshow", rebuild);
for (const site of document.querySelectorAll(".site")) site.addEventListener("click", () => showSite(site));
rebuild();
