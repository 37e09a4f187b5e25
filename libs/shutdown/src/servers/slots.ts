/** The places in the sequence that a server can fill. `app/plan.ts` says when each comes. */
export type ServerSlot =
  | 'intake'
  | 'requests'
  | 'afterRequests'
  | 'work'
  | 'socketWork'
  | 'lastEvents'
  | 'gatewayHooks'
  | 'dropSockets'
  | 'closePorts'
  | 'lastAnswers'
  | 'disconnect'
  | 'dispose'
  | 'lastSockets';
