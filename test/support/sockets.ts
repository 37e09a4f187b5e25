import { io, type Socket } from 'socket.io-client';
import { defer } from './cleanup';

export const next = (socket: Socket, event: string) =>
  new Promise((resolve) => socket.once(event, resolve));

export function socketClient(url: string, options: Parameters<typeof io>[1] = {}) {
  const socket = io(url, {
    forceNew: true,
    reconnectionDelay: 50,
    reconnectionDelayMax: 100,
    ...options,
  });
  defer(() => socket.close());
  return socket;
}

export async function connected(url: string, options: Parameters<typeof io>[1] = {}) {
  const socket = socketClient(url, options);
  await next(socket, 'connect');
  return socket;
}
