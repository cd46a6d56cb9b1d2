// One viewer's dealings with the daemon: its token, its scene, poses out and frames in.
//
// Its heartbeat lists that scene once a second. The answer keeps the scene and the rights current, shows
// that the daemon is alive though a still view is silent, and ends any trouble that time can cure.

import {CallError, Gateway} from './gateway.js';
import {listScenes} from './queries.js';
import * as troubles from './troubles.js';

const BEAT_MS = 1000, OFFLINE_BEAT_MS = 250;
// The gateway reports a silent daemon. This is for a silent gateway, and has to be longer, since a
// large frame on a slow link looks the same.
const SILENCE_MS = 8000;
const FLOWING_MS = 2000;  // A session that had a frame so lately is not ended by a failed heartbeat.
const MOST_POSES_TIMED = 1000;
// Proxies that lose their daemon give the last three.
const LOST_DAEMON_CODES = ['UNAVAILABLE', 'CANCELLED', 'INTERNAL', 'UNKNOWN'];
const TOKEN = /^[!-~]{0,1024}$/;

/**
 * @typedef {object} SessionListener
 * @property {() => void} changed Its state, its scenes or its need of a pose.
 * @property {(part: FramePart, image: Uint8Array) => void} frame
 */

export class Session {
  /**
   * @param {string} address Of the viewer's page.
   * @param {SessionListener} listener
   */
  constructor(address, listener) {
    this.listener = listener;
    this.token = '';
    this.tokenWasGood = false;
    /** @type {SceneList | null} The last heartbeat's answer, for the daemon's limits and the rights. */
    this.list = null;
    /** @type {string | null} Null takes the first. */
    this.sceneName = null;
    /** @type {Scene | null} */
    this.scene = null;
    /** @type {troubles.Trouble | null} It stays until a frame proves that it is over. */
    this.trouble = null;
    /** @type {ViewState} How far the picture has come. */
    this.progress = 'connecting';

    this.beats = 0;
    this.beatTimer = 0;  // 0 while there is no heartbeat.
    this.watching = false;
    // Pose numbers never start again, so they tell this call's frames from the last one's.
    this.firstPose = 1;
    this.lastPose = 0;
    this.lastOptions = '';
    this.lastView = '';
    this.lastWidth = 0;
    this.hasObjects = false;
    this.lastFrameAt = -Infinity;
    /** @type {{pose: number, sent: number}[]} */
    this.unanswered = [];
    this.gateway = new Gateway(address, () => this.greet(), () => this.stop(troubles.NO_GATEWAY));
  }

  get state() {
    return this.trouble ? this.trouble.state : this.progress;
  }

  close() {
    this.beats += 1;
    clearTimeout(this.beatTimer);
    this.gateway.close();
  }

  /**
   * @param {string} token
   * @param {boolean} wasGood If it has been accepted before, a refusal means that it was withdrawn.
   */
  signIn(token, wasGood = false) {
    this.token = token;
    this.tokenWasGood = wasGood;
    this.list = this.scene = null;
    this.stop(this.trouble === troubles.NO_GATEWAY ? this.trouble : null);
    this.greet();
  }

  /** @param {string | null} name */
  choose(name) {
    if (name === this.sceneName) return;
    this.endCall();
    this.sceneName = name;
    this.scene = null;
    if (this.beatTimer) this.beat();
  }

  /**
   * Sends the view if it is not the last one sent. Other options start another call.
   * @type {(view: View, options: object) => void}
   */
  move(view, options) {
    if (!this.watching) return;
    const [viewText, optionsText] = [JSON.stringify(view), JSON.stringify(options)];
    if (viewText === this.lastView && optionsText === this.lastOptions) return;
    const request = {view, pose_number: ++this.lastPose};
    if (optionsText === this.lastOptions) {
      this.gateway.send('watch', request);
    } else {
      this.firstPose = this.lastPose;
      this.gateway.watch({...request, options: {...options, scene: this.sceneName}}, {
        resolve: ({body, bytes}) => this.owns(body) && this.listener.frame(body, bytes),
        reject: (error) => this.watching && this.onWatchError(error),
      });
    }
    [this.lastView, this.lastOptions, this.lastWidth] = [viewText, optionsText, view.camera.width];
    this.hasObjects = view.objects.length > 0;
    this.unanswered.push({pose: this.lastPose, sent: performance.now()});
    if (this.unanswered.length > MOST_POSES_TIMED) this.unanswered.shift();
    if (this.progress !== 'connecting') this.progress = 'refining';
  }

  /** @param {FramePart} frame */
  owns(frame) {
    return frame.pose_number >= this.firstPose;
  }

  /**
   * Acknowledges a frame that is on the screen, and returns how long each pose waited for it.
   * @type {(frame: FramePart, report: FrameReport) => number[]}
   */
  painted(frame, report) {
    this.gateway.send('watch', {ack_frame_number: frame.frame_number});
    this.lastFrameAt = performance.now();
    const heldBack = report.tau_reached > report.tau || frame.width < this.lastWidth;
    const final = report.converged && frame.pose_number === this.lastPose;
    this.progress = !final ? 'refining' : heldBack ? 'limited' : 'sharp';
    this.trouble = null;
    const answered = this.unanswered.filter(({pose}) => pose <= frame.pose_number);
    this.unanswered.splice(0, answered.length);
    return answered.map(({sent}) => this.lastFrameAt - sent);
  }

  /** The next heartbeat that is answered starts another. */
  endCall() {
    this.watching = false;
    this.firstPose = this.lastPose + 1;
    this.lastOptions = '';
    this.unanswered = [];
    this.progress = 'connecting';
  }

  /** @private @param {troubles.Trouble | null} trouble */
  stop(trouble) {
    this.endCall();
    this.report(trouble);
  }

  /** @private @param {troubles.Trouble | null} trouble */
  report(trouble) {
    this.trouble = trouble;
    this.listener.changed();
  }

  /** @private */
  greet() {
    if (!TOKEN.test(this.token)) return this.refuse('');
    this.gateway.send('token', this.token);
    this.beat();
  }

  /** @private Any heartbeat that is under way is forgotten. */
  async beat() {
    const number = ++this.beats;
    clearTimeout(this.beatTimer);
    this.beatTimer = setInterval(() => {
      if (performance.now() - this.gateway.lastHeard > SILENCE_MS) this.report(troubles.SILENCE);
    }, BEAT_MS);
    const answer = await listScenes(this, {name: this.sceneName || '', page_size: 1}).catch((error) => error);
    if (number !== this.beats) return;
    clearTimeout(this.beatTimer);
    if (this.gateway.socket.readyState !== WebSocket.OPEN) return;  // It greets on opening.
    if (answer instanceof CallError) this.onBeatError(answer);
    else this.follow(answer);
    if (number !== this.beats) return;
    const pause = this.trouble === troubles.NO_DAEMON ? OFFLINE_BEAT_MS : BEAT_MS;
    this.beatTimer = setTimeout(() => this.beat(), pause);
  }

  /** @private @param {SceneList} list */
  follow(list) {
    const name = this.sceneName;
    this.tokenWasGood = true;
    this.list = list;
    // Only a scene that is asked for by name is opened, and so has its home view.
    if (name === null && list.scenes.length > 0) return this.choose(list.scenes[0].name);
    this.scene = list.scenes.find((scene) => scene.name === name) || null;
    if (!this.scene) return this.stop(name === null ? troubles.NO_SCENES : troubles.noSuchScene(name));
    // A still view would send no frame to show that the silence is over.
    if (this.trouble === troubles.SILENCE) this.endCall();
    this.watching = true;
    this.listener.changed();
  }

  /** @private @param {CallError} error */
  onBeatError({code, message}) {
    if (code === 'UNAUTHENTICATED') return this.refuse(message);
    if (code === 'ABORTED' || performance.now() - this.lastFrameAt < FLOWING_MS) return;
    if (code === 'DEADLINE_EXCEEDED') this.stop(troubles.SILENCE);
    else if (code === 'RESOURCE_EXHAUSTED') this.stop(troubles.FULL);
    else this.stop(LOST_DAEMON_CODES.includes(code) ? troubles.NO_DAEMON : troubles.failure(message));
  }

  /** @private @param {CallError} error */
  onWatchError({code, message, retrying}) {
    if (code === 'RESOURCE_EXHAUSTED') return this.report(troubles.FULL);  // The gateway tries again.
    if (retrying) return this.report(troubles.NO_DAEMON);
    if (code === 'UNAUTHENTICATED') return this.refuse(message);
    // With objects, only the daemon's message says which scene is missing.
    const noScene = code === 'NOT_FOUND' && !this.hasObjects;
    this.stop(noScene ? troubles.noSuchScene(`${this.sceneName}`) : troubles.failure(message));
  }

  /**
   * A token that was refused is not tried again.
   * @private
   * @param {string} message The daemon's.
   */
  refuse(message) {
    this.beats += 1;
    clearTimeout(this.beatTimer);
    this.beatTimer = 0;
    this.list = this.scene = null;
    if (message.startsWith('the link has expired')) this.stop(troubles.EXPIRED_LINK);
    else if (this.token.startsWith('link.')) this.stop(troubles.BAD_LINK);
    else if (this.token === '') this.stop(troubles.NO_TOKEN);
    else this.stop(this.tokenWasGood ? troubles.WITHDRAWN_TOKEN : troubles.WRONG_TOKEN);
  }
}
