// Three planes of the volume and one stack of source slices, all looking at one point.

import { Pane, download, picture } from "./pane.js";

const root = document.getElementById("viewer");
const control = (name) => document.getElementById(name);
const grey = () => ({ level: control("level").valueAsNumber, width: control("width").valueAsNumber });
const cross = (point) => control("crosshair").checked && point;
const clamp = (value, count) => Math.min(Math.max(Math.round(value), 0), count - 1);
const shared = {
  redraw,
  window(right, down) {
    control("width").valueAsNumber += right;
    control("level").valueAsNumber += down;
    redraw();
  },
};

let volume; // indexed (right, anterior, superior)
let cursor; // a voxel of the volume
let source; // the stack on show
let slice;

const inMm = (voxel) => new DOMPoint(...voxel.map((index, axis) => volume.origin_mm[axis] + index * volume.voxel_mm));
const volumeFromPixel = (index) => new DOMMatrix(source.placements[index].volume_from_pixel);
const inSlice = (index, voxel) => volumeFromPixel(index).inverse().transformPoint(inMm(voxel));
const isLinked = (index) => volume && index in source.placements;
const volumeFieldMm = () => 1.04 * Math.max(...volume.shape) * volume.voxel_mm;

// Radiological convention: right, anterior and superior grow towards the left or the top of the screen.
const planes = [...root.querySelectorAll("[data-axis]")].map((element) => {
  const axis = Number(element.dataset.axis);
  const [across, up] = [0, 1, 2].filter((other) => other !== axis);
  const flip = (other, index) => volume.shape[other] - 1 - index;
  const pane = new Pane(element, {
    ...shared,
    scrollTo: (index) => volume && moveCursor({ [axis]: index }),
    pointAt: ({ x, y }) => moveCursor({ [across]: flip(across, x), [up]: flip(up, y) }),
  });
  function draw() {
    const { shape, voxel_mm } = volume;
    const strides = [shape[1] * shape[2], shape[2], 1];
    const at = (x, y) => cursor[axis] * strides[axis] + flip(across, x) * strides[across] + flip(up, y) * strides[up];
    const support = control("support").checked && volume.support;
    pane.show(picture(shape[across], shape[up], at, volume.greys, grey(), support), {
      screenFromPixel: [voxel_mm, 0, 0, voxel_mm],
      centre: { x: (shape[across] - 1) / 2, y: (shape[up] - 1) / 2 },
      fieldMm: volumeFieldMm(),
      cross: cross({ x: flip(across, cursor[across]), y: flip(up, cursor[up]) }),
    });
    pane.label(cursor[axis], shape[axis]);
  }
  return { pane, draw };
});

const sourcePane = new Pane(control("source"), {
  ...shared,
  scrollTo(index) {
    if (!source) return;
    slice = index;
    if (isLinked(slice)) pointAtSource(inSlice(slice, cursor));
    else redraw();
  },
  pointAt: pointAtSource,
});

function pointAtSource({ x, y }) {
  if (!source || !isLinked(slice)) return;
  const point = volumeFromPixel(slice).transformPoint({ x, y });
  const voxel = [point.x, point.y, point.z].map((mm, axis) => (mm - volume.origin_mm[axis]) / volume.voxel_mm);
  cursor = voxel.map((index, axis) => clamp(index, volume.shape[axis]));
  redraw();
}

function moveCursor(indices) {
  cursor = cursor.map((index, axis) => clamp(indices[axis] ?? index, volume.shape[axis]));
  // A rejected slice may have been put anywhere, so it is shown only if no believed one is near.
  const awayMm = (index) =>
    Math.abs(inSlice(index, cursor).z) + source.thickness_mm * (1 - source.placements[index].weight);
  if (source) slice = Object.keys(source.placements).map(Number).sort((a, b) => awayMm(a) - awayMm(b))[0] ?? slice;
  redraw();
}

function drawSource() {
  const [count, rows, columns] = source.shape;
  const placed = isLinked(source.anchor);
  const zoomed = placed && !control("whole").checked;
  const [a, b, c, d] = source.screen_from_pixel.map(Math.abs);
  const at = (x, y) => (slice * rows + y) * columns + x;
  sourcePane.show(picture(columns, rows, at, source.greys, grey()), {
    screenFromPixel: source.screen_from_pixel,
    centre: zoomed ? inSlice(source.anchor, volume.shape.map((n) => n / 2)) : { x: columns / 2, y: rows / 2 },
    fieldMm: zoomed ? volumeFieldMm() : Math.max(a * columns + c * rows, b * columns + d * rows),
    cross: cross(isLinked(slice) && inSlice(slice, cursor)),
  });
  const weight = source.placements[slice]?.weight;
  sourcePane.label(slice, count, weight === undefined ? (volume ? "not used" : "") : `weight ${weight.toFixed(2)}`);
  sourcePane.mark(source.letters);
}

function redraw() {
  if (volume) planes.forEach((plane) => plane.draw());
  if (source) drawSource();
}

const bytes = async (part) => (await download(`${root.dataset.job}/${part}`)).arrayBuffer();
const facts = async (part) => (await download(`${root.dataset.job}/${part}`)).json();

async function loadVolume() {
  const [geometry, greys, support] = await Promise.all([facts("volume"), bytes("volume/greys"), bytes("volume/support")]);
  volume = { ...geometry, greys: new Uint16Array(greys), support: new Uint8Array(support) };
  cursor = volume.shape.map((count) => count >> 1);
  // The exact midline is mostly fluid.
  moveCursor({ 0: cursor[0] + 5 / volume.voxel_mm });
}

async function loadSource() {
  const name = control("stack").value;
  source = undefined;
  sourcePane.canvas.width = 0; // clears it: the last stack must not stand under this one's name
  sourcePane.mark([]);
  sourcePane.say("Loading…");
  const part = `stacks/${encodeURIComponent(name)}`;
  const [hanging, greys] = await Promise.all([facts(part), bytes(`${part}/greys`)]);
  if (name !== control("stack").value) return;
  source = { ...hanging, greys: new Uint16Array(greys) };
  slice = source.anchor;
  if (volume) moveCursor({});
  else redraw();
}

const showSource = () => loadSource().catch((error) => sourcePane.say(error.message));

control("controls").addEventListener("input", redraw);
control("controls").addEventListener("reset", () => setTimeout(redraw));
control("stack").addEventListener("change", showSource);
control("enlarge").addEventListener("click", () =>
  document.fullscreenElement ? document.exitFullscreen() : root.requestFullscreen(),
);
await Promise.all([
  planes.length && loadVolume().catch((error) => planes.forEach(({ pane }) => pane.say(error.message))),
  showSource(),
]);
root.ariaBusy = "false";
