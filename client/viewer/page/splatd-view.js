// <splatd-view>: a live view of a scene. splatd-view-api.d.ts has its API. The other members here
// are for the viewer's own page, and may change.

import {Controls} from './controls.js';
import {isTour, tourSeconds} from './flight.js';
import {MODES, readLink} from './link.js';
import {Arrangement} from './objects.js';
import {Pilot} from './pilot.js';
import {castRays, pickSurface, renderPng} from './queries.js';
import {isPose} from './rig.js';
import {Screen} from './screen.js';
import {Session} from './session.js';
import {Stage} from './stage.js';
import {explain, failure} from './troubles.js';
import {clamp, fromPoint} from './vector.js';
import {canDecodeVideo} from './video.js';

// At the daemon's usual tau of 1.05, a still picture goes on to 0.5.
const STILL_SHARE = 0.5 / 1.05;
/** @type {Record<string, object>} The WatchOptions of each way to send motion. */
const MOTION_OPTIONS = {auto: {accepts_video: true}, video: {encoding: 'ENCODING_H264'}, jpeg: {}};
const PROPERTIES = ['src', 'camera', 'mode', 'objects', 'cutOuts', 'tour'];

/** @implements {SplatdViewElement} */
export class SplatdView extends HTMLElement {
  static get observedAttributes() {
    return ['src'];
  }

  constructor() {
    super();
    this.stage = new Stage(this);
    /** What `src` said, as it has been changed since. Its pose is the one to start from. */
    this.settings = readLink('');
    /** @type {Pose | null} The view that a shared link opens at. */
    this.firstPose = null;
    this.arrangement = new Arrangement([], []);
    this.address = '';
    /** @type {Session | null} */
    this.session = null;
    /** @type {Pilot | null} */
    this.pilot = null;
    this.motion = 'auto';
    /** @type {string | null} Why there can be no video, if that is so. Null until it is known. */
    this.videoFault = null;
    this.tourPlace = 0;
    /** @type {boolean | null} If the tour was sought before the scene was known: whether to play it. */
    this.earlyPlay = null;
    this.frameRequest = 0;
    /** @type {number | null} Null unless the last animation frame asked for another. */
    this.lastTick = null;
    this.lastAnnounced = {pose: '', state: ''};

    this.screen = new Screen(this.stage.picture, this.stage.changes,
      (frame, report) => this.onPainted(frame, report), (wasVideo) => this.onBadImage(wasVideo));
    this.controls = new Controls(this.stage.picture, {
      turn: (x, y) => this.steer((pilot) => pilot.turn(x, y)),
      pan: (x, y) => this.steer((pilot) => pilot.pan(x, y)),
      zoom: (factor) => this.steer((pilot) => pilot.zoom(factor)),
      tap: (x, y) => this.onTap(x, y),
      focus: (x, y) => this.focusOn(x, y),
      home: () => this.home(),
      steer: () => this.wake(),
    });
    new ResizeObserver(() => this.wake()).observe(this);
    // A page that is kept for the Back button would otherwise keep its session too.
    this.onPageEvent = (/** @type {Event} */ {type}) =>
      type === 'pagehide' ? this.disconnect() : this.connect();
    canDecodeVideo().then((can) => {
      this.videoFault = can ? '' : 'Video needs HTTPS or localhost, and a browser that decodes H.264.';
      this.wake();
    });
  }

  connectedCallback() {
    // A script that ran before this one may have set properties, which would hide these.
    for (const name of /** @type {(keyof this)[]} */ (PROPERTIES)) {
      if (!Object.getOwnPropertyDescriptor(this, name)) continue;
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
    for (const type of ['pagehide', 'pageshow', 'resize']) addEventListener(type, this.onPageEvent);
    this.connect();
  }

  disconnectedCallback() {
    for (const type of ['pagehide', 'pageshow', 'resize']) removeEventListener(type, this.onPageEvent);
    this.disconnect();
  }

  attributeChangedCallback() {
    const url = /^https?:$/.test(this.srcUrl.protocol) && this.src ? this.srcUrl : null;
    const [address, link] = [url ? url.origin + url.pathname : '', readLink(url ? url.hash : '')];
    if (address !== this.address || link.token !== this.settings.token) this.disconnect();
    [this.address, this.settings, this.firstPose] = [address, link, link.token ? link.pose : null];
    this.restart();
    this.connect();
  }

  get src() {
    return this.getAttribute('src') || '';
  }

  set src(link) {
    this.setAttribute('src', link);
  }

  /** @returns {ViewState} */
  get state() {
    return this.session ? this.session.state : this.src && !this.address ? 'failed' : 'connecting';
  }

  /** @returns {Pose | null} */
  get camera() {
    return this.pilot && this.pilot.rig.pose;
  }

  set camera(pose) {
    if (!pose || !isPose(pose)) {
      throw new TypeError('a camera is {eye: [x, y, z], target: [x, y, z]}, with an optional fov up to 170');
    }
    this.settings.pose = {fov: (this.camera || {}).fov, ...pose};
    this.restart();
  }

  get mode() {
    return this.settings.mode;
  }

  set mode(mode) {
    if (!MODES.includes(mode)) throw new TypeError(`the mode is one of ${MODES.join(', ')}`);
    this.settings.mode = mode;
    this.steer((pilot) => pilot.setMode(mode, this.settings.eyeHeight));
  }

  get moving() {
    return this.pilot !== null && this.pilot.moving;
  }

  home() {
    this.settings.pose = this.firstPose;
    this.restart();
  }

  get objects() {
    return this.arrangement.given.objects;
  }

  set objects(objects) {
    this.arrangement = new Arrangement(objects, this.cutOuts);
    this.wake();
  }

  get cutOuts() {
    return this.arrangement.given.cutOuts;
  }

  set cutOuts(cutOuts) {
    this.arrangement = new Arrangement(this.objects, cutOuts);
    this.wake();
  }

  get tour() {
    return this.settings.tour;
  }

  set tour(keyframes) {
    if (!isTour(keyframes)) throw new TypeError('a tour is a list of cameras, each with optional seconds');
    this.pause();
    this.tourPlace = 0;
    this.settings.tour = keyframes.map(({eye, target, fov, seconds}) => (
      {eye: [...eye], target: [...target], fov, seconds}));
    this.emit('tour');
  }

  get tourTime() {
    return this.tourPlace;
  }

  set tourTime(seconds) {
    if (!Number.isFinite(seconds)) throw new TypeError('tourTime is a number of seconds');
    this.seekTour(seconds, this.playing);
  }

  get playing() {
    return this.pilot ? this.pilot.touring : this.earlyPlay === true;
  }

  play() {
    this.seekTour(this.tourPlace < tourSeconds(this.tour) ? this.tourPlace : 0, true);
  }

  pause() {
    this.earlyPlay = null;
    if (this.playing) this.steer((pilot) => pilot.stopFlight());
  }

  /** @param {number} x @param {number} y */
  async pick(x, y) {
    const hit = await this.hit(x, y);
    return hit && hit.point;
  }

  /** @param {number} x @param {number} y */
  async hit(x, y) {
    const {session, view} = this.ready();
    return pickSurface(session, view, x / this.clientWidth * view.camera.width,
      y / this.clientHeight * view.camera.height);
  }

  /** @param {Vector} point */
  project(point) {
    return this.pilot && this.pilot.rig.project(point, this.clientWidth, this.clientHeight);
  }

  async screenshot() {
    const {session, view} = this.ready();
    return renderPng(session, {...view, tau: this.exactTau});
  }

  // For the viewer's own page.

  /** The view as it is now, for a link. */
  get link() {
    const scene = this.session ? this.session.sceneName : this.settings.scene;
    return {...this.settings, scene, pose: this.camera || this.settings.pose};
  }

  get isVisitor() {
    const list = this.session && this.session.list;
    return this.settings.token !== '' || (!!list && list.rights.link_expires > 0);
  }

  get defaultTau() {
    return this.session && this.session.list ? this.session.list.default_tau : 0;
  }

  /** What the picture shows at rest, if the daemon has room. A tau that was chosen is kept to. */
  get stillTau() {
    const {tau} = this.settings;
    return tau === null || tau === this.defaultTau ? +(this.defaultTau * STILL_SHARE).toPrecision(3) : tau;
  }

  /** Of screenshots and keyframes. */
  get exactTau() {
    return Math.min(this.stillTau, +(this.defaultTau * STILL_SHARE).toPrecision(3));
  }

  /**
   * Changes settings, and keeps the camera unless they name a pose.
   * @param {Partial<import('./link.js').Link>} changes
   */
  configure(changes) {
    if ('scene' in changes) this.firstPose = null;
    Object.assign(this.settings, {pose: this.link.pose}, changes);
    if (['scene', 'up', 'eyeHeight'].some((key) => key in changes)) this.restart();
    this.wake();
  }

  /** The session and the view, at the screen's own resolution. Throws unless there is a scene. */
  ready() {
    const {session, pilot} = this;
    if (!session || !session.list || !pilot) throw new Error('the view has no scene yet');
    const sides = [this.clientWidth, this.clientHeight];
    const ratio = Math.min(devicePixelRatio, session.list.max_image_side / Math.max(...sides));
    const [width, height] = sides.map((side) => Math.max(1, Math.round(side * ratio)));
    const {tau, display} = this.settings;
    /** @type {View} */
    const view = {
      camera: pilot.rig.camera(width, height),
      tau: tau === null ? this.defaultTau : tau,
      near_plane: pilot.nearPlane,
      display: this.isVisitor || display === 'tiles' ? 'DISPLAY_COLOR' : `DISPLAY_${display.toUpperCase()}`,
      ...this.arrangement.fields,
    };
    return {session, pilot, view};
  }

  /** Has the next animation frame move the camera and send it. A view at rest costs nothing. */
  wake() {
    this.frameRequest = this.frameRequest || requestAnimationFrame((now) => this.tick(now));
  }

  /** @private An anchor takes any text, where the URL class would throw. */
  get srcUrl() {
    return Object.assign(document.createElement('a'), {href: this.src});
  }

  /** @private */
  connect() {
    if (!this.session && this.address && this.isConnected) {
      this.session = new Session(this.address, {
        changed: () => this.followSession(),
        frame: (part, image) => this.screen.add(part, image),
      });
      this.session.sceneName = this.settings.scene;
      this.session.token = this.settings.token;
      this.emit('session');
    }
    this.wake();
  }

  /** @private */
  disconnect() {
    this.settings = this.link;
    if (this.session) this.session.close();
    this.session = this.pilot = null;
  }

  /** @private Starts again from `settings`. */
  restart() {
    this.pilot = null;
    if (this.session) this.session.choose(this.settings.scene || this.session.sceneName);
    this.followSession();
    this.wake();
  }

  /** @private */
  followSession() {
    const {session} = this;
    if (!session) return;
    if (session.scene && this.pilot) {
      this.pilot.scene = session.scene;  // It may have been replaced.
    } else if (session.scene) {
      this.pilot = this.makePilot(session, session.scene);
    } else if (!session.list) {
      this.screen.clear();  // Its token no longer sees the scene.
    }
    this.emit('scenes');
    this.announce();
    this.wake();
  }

  /** @private @param {Session} session @param {Scene} scene */
  makePilot(session, scene) {
    const {pose, up, mode, eyeHeight} = this.settings;
    const pilot = new Pilot(scene, up || fromPoint(scene.up), {
      cast: (rays, near, far) => castRays(session, this.arrangement.fields, rays, near, far),
      wake: () => this.wake(),
      cannotWalk: (why) => {
        if (pilot !== this.pilot) return;
        this.mode = 'orbit';
        this.stage.say(`Cannot walk here: ${explain(why)}`);
      },
    });
    if (pose) pilot.rig.moveTo(pose);
    pilot.setMode(mode, eyeHeight);
    if (this.earlyPlay !== null && this.tour.length > 1) {
      pilot.seekTour(this.tour, this.tourPlace, this.earlyPlay);
    }
    this.earlyPlay = null;
    return pilot;
  }

  /** @private @param {(pilot: Pilot) => void} action */
  steer(action) {
    if (this.pilot) action(this.pilot);
    this.wake();
  }

  /** @private @param {number} seconds @param {boolean} play */
  seekTour(seconds, play) {
    if (this.tour.length < 2) return;
    if (this.mode === 'walk') this.mode = 'orbit';  // A tour does not keep to the floor.
    this.tourPlace = clamp(seconds, 0, tourSeconds(this.tour));
    if (!this.pilot) this.earlyPlay = play;
    this.steer((pilot) => pilot.seekTour(this.tour, this.tourPlace, play));
  }

  /** @private @param {number} now */
  tick(now) {
    const {session, pilot, controls: {steering}} = this;
    const seconds = this.lastTick === null ? 0 : (now - this.lastTick) / 1000;
    this.frameRequest = 0;
    this.lastTick = null;
    const hasSize = this.clientWidth > 0 && this.clientHeight > 0;
    if (session && session.list && pilot && this.videoFault !== null && hasSize) {
      const tour = pilot.touring && pilot.flight;
      if (session.watching) pilot.land();
      pilot.advance(seconds, steering);
      if (tour) this.tourPlace = tour.time;
      session.move(this.ready().view, {
        final_encoding: 'ENCODING_PNG',
        ...MOTION_OPTIONS[this.videoFault ? 'jpeg' : this.motion],
        ...(this.stillTau !== this.settings.tau && {still_tau: this.stillTau}),
      });
      this.stage.changes.hidden = this.isVisitor || this.settings.display !== 'tiles';
      this.stage.showGoal(pilot.walker && pilot.walker.goal && this.project(pilot.walker.goal));
      if (steering || pilot.moving) {
        this.lastTick = now;
        this.wake();
      }
    }
    this.announce();
  }

  /** @private Sends the events of whatever has changed. */
  announce() {
    const {state, mode, playing, camera, session} = this;
    const badSource = state === 'failed' ? failure('Its src is not a link from splatctl share.') : null;
    this.stage.showState(state, session ? session.trouble : badSource);
    const before = this.lastAnnounced;
    const now = this.lastAnnounced = {
      pose: JSON.stringify([camera, this.clientWidth, this.clientHeight]),
      state: [state, mode, playing].join(),
    };
    if (camera && now.pose !== before.pose) this.emit('pose', camera);
    if (now.state !== before.state) this.emit('state', {state, mode, playing});
  }

  /** @private @param {string} type @param {object} [detail] */
  emit(type, detail) {
    return this.dispatchEvent(new CustomEvent(type, {detail, cancelable: type === 'pick'}));
  }

  /** @private @param {FramePart} frame @param {FrameReport} report */
  onPainted(frame, report) {
    if (!this.session) return;
    if (!this.session.list) this.screen.clear();
    if (!this.session.owns(frame)) return;
    this.emit('frame', {frame, report, latencies: this.session.painted(frame, report)});
    this.announce();
  }

  /** @private @param {boolean} wasVideo */
  onBadImage(wasVideo) {
    if (wasVideo) this.videoFault = 'Video failed to decode.';
    else if (this.session) this.session.endCall();
    this.wake();
  }

  /**
   * Calls `use` with what is at a place, unless the scene or the camera is replaced meanwhile.
   * @private
   * @param {number} x
   * @param {number} y
   * @param {(hit: Hit | null, pilot: Pilot) => void} use
   */
  withHit(x, y, use) {
    const {pilot} = this;
    if (!pilot) return;
    this.hit(x, y).then((hit) => pilot === this.pilot && use(hit, pilot),
      (error) => this.stage.say(`That did not work: ${explain(error)}`));
  }

  /** @private @param {number} x @param {number} y */
  onTap(x, y) {
    this.withHit(x, y, (hit, {walker}) => {
      if (this.emit('pick', {point: null, id: 0, ...hit}) && hit && walker) walker.goTo(hit.point);
      this.wake();
    });
  }

  /** @private @param {number} x @param {number} y */
  focusOn(x, y) {
    if (this.mode === 'walk') return;
    this.withHit(x, y, (hit, pilot) => {
      if (hit) pilot.glideTo({eye: pilot.rig.eye, target: hit.point});
      else this.stage.say('There is nothing there to focus on');
    });
  }
}

if (!customElements.get('splatd-view')) customElements.define('splatd-view', SplatdView);
