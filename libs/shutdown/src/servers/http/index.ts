// Tested with Express 4 and 5, and Fastify 4.18 to 5.
import { log } from '../../../../kit/src/log.js';
import { asHttpApp } from '../../nest/http-app.js';
import type { Server } from '../server.js';
import { DrainedHttp, warnOfUnservedPath } from './drained-http.js';

/** Express and Fastify: readiness, late requests, requests in flight, event streams and the listener. */
export const http: Server = {
  names: ['express', 'fastify'],
  create(core) {
    const apps: DrainedHttp[] = [];
    let isHttpApp = false;
    return {
      onApp(given) {
        const app = asHttpApp(given);
        if (!app) return;
        isHttpApp = true;
        if (!core.disabled.has(app.adapter.getType())) apps.push(new DrainedHttp(app, core));
        else if (core.settings.readinessPath)
          log.warn(`readinessPath is not served, since disable has ${app.adapter.getType()}`);
      },
      setup: () => apps.forEach((app) => app.setup()),
      warn: () => (isHttpApp ? apps.forEach((app) => app.warn()) : warnOfUnservedPath(core)),
      bringsWork: () => apps.length > 0,
      stop: () => apps.forEach((app) => app.stop()),
      mayListen: () => apps.length > 0,
      listens: () => apps.some((app) => app.isListening),
      hasDisposeHooks: () => apps.some(({ closeHooks }) => closeHooks?.hasOnClose),
      inFlightRequests: () => apps.reduce((count, app) => count + app.inFlight, 0),
      annotate(report) {
        for (const { traffic } of apps) report.http = { ...traffic };
      },
    };
  },
};
