/** The metadata that Nest's decorators put on a route, a message handler, a gateway's handler and a resolver. */
const HANDLER_KEYS = [
  'path',
  'microservices:pattern',
  'websockets:message_mapping',
  'graphql:resolver_type',
];

/**
 * Nest takes a handler's method before the init hooks, and gives that function to guards. A wrapper
 * would be a second function, whose metadata no guard sees. A handler's calls are work already.
 */
export function isHandler(method: object): boolean {
  return HANDLER_KEYS.some((key) => Reflect.hasOwnMetadata(key, method));
}
