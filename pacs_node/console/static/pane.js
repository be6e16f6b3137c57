// One pane of the viewer: a canvas that shows a picture, and the mouse and keys that act on it.

const WHITE = 16384; // as in voxels.py
const GAP_PX = 12; // around the crosshair's centre, so that it hides nothing of what it points at
const TINT = [255, 140, 20];
const KEYS = { ArrowUp: 1, ArrowDown: -1, PageUp: 5, PageDown: -5 };
const WHEEL_STEP = 40; // a touchpad sends many small steps where a wheel sends one large one

export async function download(address) {
  const answer = await fetch(address, { headers: { Accept: "application/json" } });
  if (!answer.ok) throw new Error((await answer.json()).problem);
  return answer;
}

/** `at(column, row)` is an index into `greys`, and into `support`, which is in percent. */
export function picture(columns, rows, at, greys, { level, width }, support) {
  const image = new ImageData(columns, rows);
  for (let row = 0, out = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, out += 4) {
      const index = at(column, row);
      const grey = 255 * Math.min(Math.max(((100 * greys[index]) / WHITE - level) / width + 0.5, 0), 1);
      const tint = support && greys[index] > WHITE / 50 ? 0.7 * (1 - support[index] / 100) : 0;
      for (let colour = 0; colour < 3; colour++) image.data[out + colour] = grey + tint * (TINT[colour] - grey);
      image.data[out + 3] = 255;
    }
  }
  const canvas = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

export class Pane {
  /** Calls `scrollTo(slice)`, `pointAt(pixel)`, `window(right, down)` and `redraw()` of `actions`. */
  constructor(element, actions) {
    this.element = element;
    this.canvas = element.querySelector("canvas");
    this.slider = element.querySelector("input[type=range]");
    const scroll = (steps) => {
      this.slider.valueAsNumber += steps;
      actions.scrollTo(this.slider.valueAsNumber);
    };
    let wheeled = 0;
    const wheel = (event) => {
      event.preventDefault();
      wheeled += event.deltaY;
      if (Math.abs(wheeled) < WHEEL_STEP && event.deltaMode === event.DOM_DELTA_PIXEL) return;
      scroll(-Math.sign(wheeled));
      wheeled = 0;
    };
    const drag = (event) => {
      if (!this.canvas.hasPointerCapture(event.pointerId) || !this.canvasFromPixel) return;
      if (event.buttons === 2 || event.shiftKey) return actions.window(event.movementX, event.movementY);
      const point = { x: event.offsetX * devicePixelRatio, y: event.offsetY * devicePixelRatio };
      actions.pointAt(this.canvasFromPixel.inverse().transformPoint(point));
    };
    this.slider.addEventListener("input", () => scroll(0));
    this.canvas.addEventListener("wheel", wheel, { passive: false });
    this.canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    this.canvas.addEventListener("pointermove", drag);
    this.canvas.addEventListener("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      drag(event);
    });
    this.canvas.addEventListener("keydown", (event) => {
      if (!(event.key in KEYS)) return;
      event.preventDefault();
      scroll(KEYS[event.key]);
    });
    new ResizeObserver(actions.redraw).observe(this.canvas);
  }

  /** Whole pixel coordinates are pixels' centres. `screenFromPixel` is 2 by 2, in millimetres. */
  show(image, { screenFromPixel, centre, fieldMm, cross }) {
    const { canvas } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    this.canvasFromPixel = new DOMMatrix()
      .translate(canvas.width / 2, canvas.height / 2)
      .scale(Math.min(canvas.width, canvas.height) / fieldMm)
      .multiply(new DOMMatrix([...screenFromPixel, 0, 0]))
      .translate(-centre.x, -centre.y);
    const pen = canvas.getContext("2d");
    const side = Math.min(canvas.width, canvas.height);
    const square = new Path2D(); // keeps bright fluid from under the labels in the corners
    square.rect((canvas.width - side) / 2, (canvas.height - side) / 2, side, side);
    pen.clip(square);
    pen.imageSmoothingQuality = "high";
    pen.setTransform(this.canvasFromPixel);
    pen.drawImage(image, -0.5, -0.5);
    pen.resetTransform();
    if (!cross) return;
    const { x, y } = this.canvasFromPixel.transformPoint({ x: cross.x, y: cross.y });
    const [near, far] = [GAP_PX * devicePixelRatio, canvas.width + canvas.height];
    for (const [right, down] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
      pen.moveTo(x + near * right, y + near * down);
      pen.lineTo(x + far * right, y + far * down);
    }
    Object.assign(pen, { strokeStyle: "rgb(90 190 235 / 55%)", lineWidth: devicePixelRatio }).stroke();
  }

  label(slice, count, note = "") {
    Object.assign(this.slider, { max: count - 1, value: slice });
    this.element.querySelector("output").textContent = `${slice + 1} / ${count}`;
    this.say(note);
  }

  mark(letters) {
    this.element.querySelectorAll(".letter").forEach((letter, side) => (letter.textContent = letters[side] ?? ""));
  }

  say(note) {
    this.element.querySelector(".note").textContent = note;
  }
}
