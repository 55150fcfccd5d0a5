// Pan and zoom, by mouse, touchpad and touch.

const EDGE = 28;
const [FARTHEST, NEAREST] = [0.05, 4];
/** A level opens no smaller than this, where its text can still be read. */
const READABLE = 0.7;
/** A press that moves farther than this is a drag, and no click. */
const SLIP = 4;

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  wasDragged = false;
  #size = { width: 1, height: 1 };
  /** @type {Map<number, {x: number, y: number}>} */
  #pointers = new Map();

  /** @param {Element & GlobalEventHandlers} frame @param {Element} scene */
  constructor(frame, scene) {
    this.frame = frame;
    this.scene = scene;
    frame.addEventListener("wheel", (event) => this.#wheel(/** @type {WheelEvent} */ (event)), {
      passive: false,
    });
    frame.onpointerdown = (event) => {
      if (event.button) return;
      this.wasDragged = false;
      this.#pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    };
    frame.onpointermove = (event) => this.#drag(event);
    for (const name of /** @type {const} */ (["pointerup", "pointercancel"])) {
      addEventListener(name, (event) => this.#pointers.delete(event.pointerId));
    }
    let width = frame.clientWidth;
    new ResizeObserver(() => {
      if (width) this.pan((frame.clientWidth - width) / 2, 0);
      else this.fit(); // it was opened out of sight, as in a notebook
      width = frame.clientWidth;
    }).observe(/** @type {Element} */ (frame.parentElement));
  }

  /** @param {number} width @param {number} height @param {boolean} isWhole */
  open(width, height, isWhole) {
    this.#size = { width: width || 1, height: height || 1 };
    this.fit(isWhole ? FARTHEST : READABLE);
  }

  /** What does not fit is seen from its top. */
  fit(least = FARTHEST) {
    const { width, height } = this.#size;
    const { clientWidth, clientHeight } = this.frame;
    const across = Math.min((clientWidth - 2 * EDGE) / width, 1.15);
    const whole = Math.min(across, (clientHeight - 2 * EDGE) / height);
    this.scale = Math.max(whole >= least ? whole : Math.min(across, 0.9), least * 0.85);
    this.x = (clientWidth - width * this.scale) / 2;
    this.y = Math.max((clientHeight - height * this.scale) / 2, EDGE);
    this.pan(0, 0);
  }

  /** @param {number} dx @param {number} dy */
  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.scene.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  /** About a point of the window, or else the middle.
   * @param {number} factor @param {{x: number, y: number}} [point] */
  zoom(factor, point) {
    const frame = this.frame.getBoundingClientRect();
    const x = point ? point.x - frame.x : frame.width / 2;
    const y = point ? point.y - frame.y : frame.height / 2;
    const scale = Math.min(Math.max(this.scale * factor, FARTHEST), NEAREST);
    const ratio = scale / this.scale;
    this.scale = scale;
    this.pan((x - this.x) * (1 - ratio), (y - this.y) * (1 - ratio));
  }

  /** Centres what is out of sight. @param {Element} part */
  bringIntoView(part) {
    const frame = this.frame.getBoundingClientRect();
    const box = part.getBoundingClientRect();
    const isAcross = frame.left <= box.left && box.right <= frame.right;
    const isDown = frame.top <= box.top && box.bottom <= frame.bottom;
    this.pan(
      isAcross ? 0 : (frame.left + frame.right - box.left - box.right) / 2,
      isDown ? 0 : (frame.top + frame.bottom - box.top - box.bottom) / 2,
    );
  }

  /** A touchpad's pinch comes as the wheel with Ctrl. @param {WheelEvent} event */
  #wheel(event) {
    event.preventDefault();
    const unit = event.deltaMode ? 20 : 1;
    const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
    if (event.ctrlKey || event.metaKey) {
      const step = Math.min(Math.max(-dy, -25), 25);
      this.zoom(Math.exp(step / 100), { x: event.clientX, y: event.clientY });
    } else if (event.shiftKey) {
      this.pan(-dx - dy, 0);
    } else {
      this.pan(-dx, -dy);
    }
  }

  /** @param {PointerEvent} event */
  #drag(event) {
    const from = this.#pointers.get(event.pointerId);
    const to = { x: event.clientX, y: event.clientY };
    if (!from || (!this.wasDragged && distance(from, to) < SLIP)) return;
    this.wasDragged = true;
    this.frame.setPointerCapture(event.pointerId);
    const other = [...this.#pointers.values()].find((each) => each !== from);
    if (other) this.zoom(distance(to, other) / (distance(from, other) || 1), other);
    else this.pan(to.x - from.x, to.y - from.y);
    this.#pointers.set(event.pointerId, to);
  }
}

/** @param {{x: number, y: number}} a @param {{x: number, y: number}} b */
function distance(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}
