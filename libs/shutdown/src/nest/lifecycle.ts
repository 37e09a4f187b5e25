export const INIT_HOOKS = ['onModuleInit', 'onApplicationBootstrap'];
export const SHUTDOWN_HOOKS = [
  'onModuleDestroy',
  'beforeApplicationShutdown',
  'onApplicationShutdown',
];
export const LIFECYCLE_HOOKS = [...INIT_HOOKS, ...SHUTDOWN_HOOKS];
