// Mouse, touch and keys, turned into moves of the camera.

import {chosen} from './dom.js';
import {add, scale, subtract} from './vector.js';

/** @type {Record<string, Vector>} Right, down and forward, by the key's place on the keyboard. */
const MOVE_KEYS = {
  KeyW: [0, 0, 1], KeyS: [0, 0, -1], KeyA: [-1, 0, 0], KeyD: [1, 0, 0],
  KeyQ: [0, 1, 0], KeyE: [0, -1, 0],
};
/** @type {Record<string, [number, number]>} As a drag would. */
const TURN_KEYS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};

const DOUBLE_TAP_MS = 350;
const DOUBLE_TAP_PIXELS = 30;
const GLIDE_SECONDS = 0.35;

export class Controls {
  /**
   * @param {HTMLElement} surface
   * @param {import('./rig.js').Rig} rig
   * @param {(x: number, y: number) => void} onFocus Given shares of the width and the height.
   */
  constructor(surface, rig, onFocus) {
    this.surface = surface;
    this.rig = rig;
    this.onFocus = onFocus;
    /** @type {Map<number, PointerEvent>} The last event of each pointer that is down. */
    this.pointers = new Map();
    /** @type {Set<string>} */
    this.keys = new Set();
    /** @type {PointerEvent | null} */
    this.lastTap = null;
    /** @type {{from: Vector, to: Vector, progress: number} | null} */
    this.glide = null;

    // Handler properties, so that these controls replace those of the last scene.
    surface.onpointerdown = (event) => this.press(event);
    surface.onpointermove = (event) => this.drag(event);
    surface.onpointerup = surface.onpointercancel = (event) => this.pointers.delete(event.pointerId);
    surface.ondblclick = (event) => this.lastTap || this.focus(event);
    surface.oncontextmenu = (event) => event.preventDefault();
    surface.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY * (event.deltaMode === event.DOM_DELTA_PIXEL ? 0.001 : 0.04)));
    };
    window.onkeydown = (event) => this.pressKey(event);
    window.onkeyup = (event) => this.keys.delete(event.code);
    window.onblur = () => this.keys.clear();
  }

  /**
   * Turns to face a point, which becomes the centre of the orbit.
   * @param {Vector} point
   */
  glideTo(point) {
    this.glide = {from: this.rig.target, to: point, progress: 0};
  }

  /**
   * Applies held keys and any glide.
   * @param {number} seconds
   */
  advance(seconds) {
    const hurry = this.keys.has('ShiftLeft') || this.keys.has('ShiftRight');
    const step = seconds * (hurry ? 2 : 0.5);
    for (const key of this.keys) {
      if (key in MOVE_KEYS) this.rig.slide(scale(MOVE_KEYS[key], step));
      if (key in TURN_KEYS) this.turn(TURN_KEYS[key][0] * step, TURN_KEYS[key][1] * step);
    }
    if (this.glide) {
      const {from, to} = this.glide;
      const t = this.glide.progress = Math.min(1, this.glide.progress + seconds / GLIDE_SECONDS);
      this.rig.lookAt(add(from, subtract(to, from), t * t * (3 - 2 * t)));
      if (t === 1) this.glide = null;
    }
  }

  /** @private @param {KeyboardEvent} event */
  pressKey(event) {
    const target = /** @type {Element} */ (event.target);
    const wantsKey = target.matches(event.code in TURN_KEYS ? 'input, select' : '#token, select');
    if (wantsKey || event.ctrlKey || event.metaKey || event.altKey) return;
    this.keys.add(event.code);
  }

  /** @private @param {PointerEvent} event */
  press(event) {
    this.surface.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, event);
    // Not every browser makes a double click of two taps.
    const last = this.lastTap;
    this.lastTap = event.pointerType === 'touch' ? event : null;
    if (last && this.pointers.size === 1 && event.timeStamp - last.timeStamp < DOUBLE_TAP_MS &&
        Math.hypot(event.x - last.x, event.y - last.y) < DOUBLE_TAP_PIXELS) {
      this.focus(event);
    }
  }

  /** @private @param {PointerEvent} event */
  drag(event) {
    const last = this.pointers.get(event.pointerId);
    if (!last) return;
    this.pointers.set(event.pointerId, event);
    const side = Math.min(this.surface.clientWidth, this.surface.clientHeight);
    const [x, y] = [(event.x - last.x) / side, (event.y - last.y) / side];

    const other = [...this.pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      const gap = (/** @type {PointerEvent} */ from) =>
        Math.max(1, Math.hypot(from.x - other.x, from.y - other.y));
      this.zoom(gap(last) / gap(event));
      this.pan(x / 2, y / 2);
    } else if (event.buttons > 1 || event.shiftKey) {
      this.pan(x, y);
    } else {
      this.turn(x, y);
    }
  }

  /** @private @param {MouseEvent} event */
  focus(event) {
    this.onFocus(event.x / this.surface.clientWidth, event.y / this.surface.clientHeight);
  }

  // These take a drag, in shares of the picture's shorter side.

  /** @private @param {number} x @param {number} y */
  turn(x, y) {
    if (chosen('mode') === 'fly') this.rig.turn(1.5 * x, -1.5 * y);
    else this.rig.orbit(Math.PI * x, -Math.PI * y);
  }

  /**
   * The target stays under the pointer.
   * @private
   * @param {number} x
   * @param {number} y
   */
  pan(x, y) {
    this.rig.slide([-x / this.rig.zoom, -y / this.rig.zoom, 0]);
  }

  /** @private @param {number} factor Below 1 is nearer. */
  zoom(factor) {
    if (chosen('mode') === 'fly') this.rig.slide([0, 0, -Math.log(factor)]);
    else this.rig.dolly(factor);
  }
}
