import { MetadataScanner } from '@nestjs/core';
import type { Observable } from 'rxjs';
import type { AnyFunction, Patches } from '../../../kit/src/patches.js';
import type { NestApp } from './apps.js';
import { className, type Container, type Provider } from './container.js';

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

export function gatewaysOf(container: Container): Provider[] {
  return container
    .providers()
    .filter(
      ({ prototype }) =>
        prototype?.constructor && Reflect.hasMetadata(GATEWAY_METADATA, prototype.constructor),
    );
}

/**
 * Replaces the message handlers and connection hooks of a gateway, for as long as Nest takes to bind
 * them. It reads them from the prototype, so they go on one that the instance has to itself until
 * `whileBinding` is restored.
 */
export function wrapGatewayMethods(
  gateway: Provider,
  whileBinding: Patches,
  wrap: (method: AnyFunction, name: string) => AnyFunction,
): void {
  const { instance } = gateway;
  const prototype = gateway.prototype as Record<string, AnyFunction>;
  const layer = Object.create(prototype) as Record<string, AnyFunction>;
  for (const key of new MetadataScanner().getAllMethodNames(prototype)) {
    const method = prototype[key] as AnyFunction;
    if (CONNECTION_HOOKS.includes(key) || Reflect.hasMetadata(HANDLER_METADATA, method))
      layer[key] = wrap(method, `${className(gateway)}.${key}`);
  }
  Reflect.setPrototypeOf(instance, layer);
  whileBinding.onRestore(() => Reflect.setPrototypeOf(instance, prototype));
}
