import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';
/** `fetch` and browsers refuse to connect to certain ports, of which the highest is 10080. */
const LOWEST_PORT = 10_081;

/**
 * Picks and reserves a free TCP port on loopback. The port is below the kernel's ephemeral range, so that no outgoing
 * connection can take it while its server is not running.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(LOWEST_PORT, 32_768);
    if (await reserve(port)) return port;
  }
}

/**
 * Reserves a TCP port, or returns false if it is in use or already reserved. The UDP port with the same number serves
 * as a lock: it stays bound until this process exits, so other sandboxes skip the number while the TCP port stays free.
 */
export async function reserve(port: number): Promise<boolean> {
  const marker = createSocket('udp4').unref();
  try {
    await once(marker.bind(port, LOOPBACK), 'listening');
    const server = createServer();
    await once(server.listen(port, LOOPBACK), 'listening');
    await once(server.close(), 'close');
    return true;
  } catch (error) {
    marker.close();
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return false;
    throw error;
  }
}
