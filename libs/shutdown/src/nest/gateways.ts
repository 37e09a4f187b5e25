import { MetadataScanner } from '@nestjs/core';
import type { Observable } from 'rxjs';
import { impersonate, type AnyFunction, type Patches } from '../support/patches.js';
import type { NestApp } from './apps.js';
import { className, type Container } from './container.js';

/** The part of Nest's public `WebSocketAdapter` that is in use. */
export interface SocketAdapter {
  create(port: number, options?: unknown): object;
  bindMessageHandlers(
    client: object,
    handlers: { message: unknown; callback: AnyFunction }[],
    transform: (result: unknown) => Observable<unknown>,
  ): unknown;
}

const GATEWAY_METADATA = 'websockets:is_gateway';
const HANDLER_METADATA = 'websockets:message_mapping';
const CONNECTION_HOOKS = ['handleConnection', 'handleDisconnect'];

/** Calls back for each adapter that is set. Nest sets its default one just before the first gateway binds. */
export function onSocketAdapter(
  app: NestApp,
  patches: Patches,
  callback: (adapter: SocketAdapter) => void,
): void {
  type Config = { setIoAdapter: (adapter: SocketAdapter) => void };
  const { applicationConfig } = app.container as { applicationConfig?: Config };
  // An application context of an early Nest 10 has none, and no gateways.
  if (!applicationConfig) return;
  patches.wrap(applicationConfig, 'setIoAdapter', (setIoAdapter) => (adapter) => {
    callback(adapter);
    setIoAdapter(adapter);
  });
}

/**
 * Replaces the message handlers and connection hooks of every gateway. Nest reads handlers from
 * the prototype, so the replacements go on a prototype that each instance has to itself.
 */
export function wrapGatewayMethods(
  container: Container,
  patches: Patches,
  wrap: (method: AnyFunction, name: string) => AnyFunction,
): void {
  for (const provider of container.providers()) {
    const { instance } = provider;
    const prototype = provider.prototype as Record<string, AnyFunction> | null;
    if (!prototype?.constructor || !Reflect.hasMetadata(GATEWAY_METADATA, prototype.constructor))
      continue;

    const layer = Object.create(prototype) as Record<string, AnyFunction>;
    for (const key of new MetadataScanner().getAllMethodNames(prototype)) {
      const method = prototype[key] as AnyFunction;
      if (!CONNECTION_HOOKS.includes(key) && !Reflect.hasMetadata(HANDLER_METADATA, method))
        continue;
      layer[key] = impersonate(method, wrap(method, `${className(provider)}.${key}`));
    }
    Reflect.setPrototypeOf(instance, layer);
    patches.onRestore(() => Reflect.setPrototypeOf(instance, prototype));
  }
}
