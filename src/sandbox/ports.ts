import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

/** Below the range that the kernel hands out, so no outgoing connection takes the port while its server is down. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_000, 32_768);
    if (await reserve(port)) return port;
  }
}

/** The UDP port of that number stays bound while this process lives, so that no other sandbox draws it too. */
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
