import { randomUUID } from 'node:crypto';
import {
  Inject,
  Module,
  Optional,
  type DynamicModule,
  type FactoryProvider,
  type ModuleMetadata,
  type OnModuleInit,
} from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import { ALWAYS_ON, INTEGRATIONS, KNOWN_OUTGOING, OTHER_NAMES } from '../../integrations/index.js';
import { SERVERS } from './servers/index.js';
import { Container } from './nest/container.js';
import { Coordinator, type Libraries } from './app/coordinator.js';
import { createService } from './create-service.js';
import type { Clock } from '../../kit/src/clock.js';
import { checkKeys } from './options/checks.js';
import { readIntegrations } from './options/integrations.js';
import { readDisabled, resolveSettings } from './options/settings.js';
import { dieOnSignalsUntilInit } from './process/signals.js';
import { ResumableJobs } from './resumable-jobs.js';
import type { ShutdownOptions } from './options/shutdown-options.js';
import { ShutdownService } from './shutdown.service.js';
import { systemClock } from '../../kit/src/system-clock.js';

/** What `disable` accepts. */
export const BUILT_IN_NAMES = [
  ...SERVERS.flatMap(({ names }) => names),
  ...new Set(INTEGRATIONS.map(({ name }) => name)),
  'outgoing',
].sort();

const CLOCK = 'nestjs-drain:clock';
const COORDINATOR = 'nestjs-drain:coordinator';
const OPTIONS = 'nestjs-drain:options';
const SETTINGS = 'nestjs-drain:settings';
const NO_APP =
  'ShutdownModule: it cannot find the app that imports it, so nothing would be drained. ' +
  'The app and nestjs-drain load two copies of @nestjs/core. Find them with "npm ls @nestjs/core", ' +
  'and keep one; in a bundle, include both packages or neither.';

/** Import it once, in the root module, and call `app.enableShutdownHooks()` in `main.ts`. */
@Module({})
export class ShutdownModule {
  constructor(@Optional() @Inject(ShutdownService) service?: ShutdownService) {
    if (service) return;
    throw new Error('ShutdownModule: it was imported bare. Import ShutdownModule.forRoot().');
  }

  static forRoot(options: ShutdownOptions = {}): DynamicModule {
    // Anything that is not an object of options is left for the factory's result to be refused.
    const { disable, integrations, ...rest } = { ...options };
    const hasNeither = disable === undefined && integrations === undefined;
    return this.forRootAsync({
      disable,
      integrations,
      useFactory: () => (hasNeither ? options : rest),
    });
  }

  /** For options that come from other providers, such as `ConfigService`. */
  static forRootAsync(options: {
    imports?: ModuleMetadata['imports'];
    inject?: FactoryProvider['inject'];
    useFactory: FactoryProvider<ShutdownOptions>['useFactory'];
    disable?: ShutdownOptions['disable'];
    integrations?: ShutdownOptions['integrations'];
  }): DynamicModule {
    const where = 'ShutdownModule.forRootAsync';
    checkKeys(where, 'option', options, [
      'imports',
      'inject',
      'useFactory',
      'disable',
      'integrations',
    ]);
    const { imports, inject, useFactory } = options;
    if (typeof useFactory !== 'function') {
      throw new Error(`${where}: useFactory is missing. Give a function that returns the options.`);
    }
    const disabled = readDisabled(options.disable, BUILT_IN_NAMES, OTHER_NAMES);
    const added = readIntegrations(
      options.integrations,
      BUILT_IN_NAMES.filter((name) => !disabled.has(name)),
    );
    const builtIn = [...INTEGRATIONS.filter(({ name }) => !disabled.has(name)), ...ALWAYS_ON];
    const libraries = { builtIn, added, disabled, knownOutgoing: KNOWN_OUTGOING };
    dieOnSignalsUntilInit();
    return {
      module: ShutdownModule,
      global: true,
      imports,
      providers: [
        // Nest 10 merges dynamic modules that look alike, which would hide a second forRoot.
        { provide: `nestjs-drain:${randomUUID()}`, useValue: true },
        { provide: CLOCK, useValue: systemClock },
        // It does not wait for the options, so that it exists before any queue's factory runs.
        {
          provide: COORDINATOR,
          inject: [CLOCK, { token: ModuleRef, optional: true }],
          useFactory: (clock: Clock, moduleRef?: ModuleRef) =>
            createCoordinator(moduleRef, libraries, clock),
        },
        { provide: 'nestjs-drain:app check', inject: [COORDINATOR], useFactory: checkForApp },
        { provide: OPTIONS, inject, useFactory },
        {
          provide: SETTINGS,
          inject: [COORDINATOR, OPTIONS],
          useFactory: (coordinator: Coordinator, given: unknown) =>
            (coordinator.state.settings = resolveSettings(given, process.env)),
        },
        { provide: ShutdownService, inject: [COORDINATOR], useFactory: createService },
        ResumableJobs,
      ],
      exports: [ShutdownService, ResumableJobs],
    };
  }
}

function checkForApp(coordinator: Coordinator): OnModuleInit {
  return {
    onModuleInit() {
      if (!coordinator.hasApp) throw new Error(NO_APP);
    },
  };
}

/** `moduleRef` is missing if the app knows it by another copy of its class. */
function createCoordinator(
  moduleRef: ModuleRef | undefined,
  libraries: Libraries,
  clock: Clock,
): Coordinator {
  if (!moduleRef) throw new Error(NO_APP);
  const container = new Container(moduleRef);
  if (container.countModulesWith(COORDINATOR) > 1) {
    throw new Error(
      'ShutdownModule: forRoot or forRootAsync is imported more than once. ' +
        'The module is global, so keep only the import in the root module.',
    );
  }
  return new Coordinator(container, libraries, clock);
}
