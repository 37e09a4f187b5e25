import * as http from 'node:http';
import * as https from 'node:https';

export interface RequestOptions {
  agent?: http.Agent | false;
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  /** Is given each part of the answer's body. */
  onData?: (chunk: Buffer) => void;
}

/** The app under test is local, and its certificate is rarely made out to a loopback address. */
const ANY_CERTIFICATE = { rejectUnauthorized: false };

export function keepAliveAgent(url: URL): http.Agent {
  return new (url.protocol === 'https:' ? https : http).Agent({ keepAlive: true });
}

/** Resolves to the status once the whole body has come, or else to the error's code. No retries. */
export function request(
  url: URL,
  { body, onData = () => undefined, ...options }: RequestOptions,
): Promise<number | string> {
  return new Promise((resolve) => {
    const fail = (error: NodeJS.ErrnoException): void => resolve(error.code ?? error.message);
    (url.protocol === 'https:' ? https : http)
      .request(url, { agent: false, ...ANY_CERTIFICATE, ...options }, (response) => {
        response
          .on('error', fail)
          .on('end', () => resolve(response.statusCode ?? 0))
          .on('data', onData);
      })
      .on('error', fail)
      .end(body);
  });
}
