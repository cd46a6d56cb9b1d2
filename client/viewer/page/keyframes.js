// Views that are kept, and saved as the cameras.json that splatctl render and load read.

import {byId, download, setText} from './dom.js';

/** @type {(camera: Camera, id: number) => object} */
function toEntry({width, height, position, rotation, pinhole}, id) {
  return {
    id,
    img_name: `keyframe_${String(id).padStart(3, '0')}`,
    width,
    height,
    position: [position.x, position.y, position.z],
    rotation: [0, 3, 6].map((first) => rotation.slice(first, first + 3)),
    fx: pinhole.fx,
    fy: pinhole.fy,
  };
}

export class Keyframes {
  constructor() {
    /** @type {Map<string, Camera[]>} So that a look at another scene loses none. */
    this.byScene = new Map();
    /** @type {Camera[]} */
    this.cameras = [];
    byId('save-keyframes').onclick = () => {
      const lines = this.cameras.map((camera, id) => JSON.stringify(toEntry(camera, id)));
      download('cameras.json', new Blob([`[\n${lines.join(',\n')}\n]\n`]));
    };
    byId('clear-keyframes').onclick = () => {
      this.cameras.length = 0;
      this.show();
    };
  }

  /** @param {string} scene */
  switchTo(scene) {
    this.cameras = this.byScene.get(scene) || [];
    this.byScene.set(scene, this.cameras);
    this.show();
  }

  /** @param {Camera} camera */
  add(camera) {
    this.cameras.push(camera);
    this.show();
  }

  /** @private */
  show() {
    const count = this.cameras.length;
    byId('keyframes').hidden = count === 0;
    setText('keyframe-count', `${count} keyframe${count === 1 ? '' : 's'}`);
  }
}
