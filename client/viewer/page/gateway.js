// The WebSocket to splatctl view, opened again whenever it is lost.

const NEWLINE = 10;

export class Gateway {
  /** @param {GatewayListener} listener */
  constructor(listener) {
    this.listener = listener;
    this.bytesReceived = 0;
    this.socket = this.connect();
  }

  /**
   * Drops the message if the socket is down.
   * @type {(word: string, body: string | object) => void}
   */
  send(word, body) {
    if (this.socket.readyState !== WebSocket.OPEN) return;
    this.socket.send(`${word} ${typeof body === 'string' ? body : JSON.stringify(body)}`);
  }

  /** @private */
  connect() {
    const socket = new WebSocket(new URL('watch', location.href).href.replace(/^http/, 'ws'));
    socket.binaryType = 'arraybuffer';
    socket.onopen = () => this.listener.open();
    socket.onmessage = ({data}) => this.receive(new Uint8Array(data));
    socket.onclose = () => {
      this.listener.close();
      setTimeout(() => { this.socket = this.connect(); }, 500 + 500 * Math.random());
    };
    return socket;
  }

  /** @private @param {Uint8Array} bytes */
  receive(bytes) {
    this.bytesReceived += bytes.length;
    const end = bytes.indexOf(NEWLINE);
    const line = new TextDecoder().decode(bytes.subarray(0, end));
    const word = /** @type {keyof GatewayListener} */ (line.slice(0, line.indexOf(' ')));
    this.listener[word](JSON.parse(line.slice(word.length)), new Blob([bytes.subarray(end + 1)]));
  }
}
