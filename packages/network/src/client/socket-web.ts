import type { Socket, SocketEvents, SocketOptions } from './socket.js';

export function connect(url: URL, { tickMs }: SocketOptions, events: SocketEvents): Socket {
  const socket = new WebSocket(url);
  const timer = setInterval(() => events.tick(), tickMs);
  let opened = false;
  socket.binaryType = 'arraybuffer';
  socket.onopen = () => {
    opened = true;
    events.open();
  };
  socket.onmessage = ({ data }) => events.message(new Uint8Array(data as ArrayBuffer));
  // A browser does not tell a page why a connection failed.
  socket.onclose = () =>
    events.closed(
      opened
        ? 'the connection closed'
        : "nothing listens there, its certificate is not trusted, or it does not allow this page's origin",
    );
  return {
    send: (message) => socket.send(message),
    close() {
      clearInterval(timer);
      socket.close();
    },
    hold() {
      // A page lives on whether or not it has a connection.
    },
  };
}
