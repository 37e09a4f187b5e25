import { Args, GraphQLModule, Mutation, Resolver, Subscription } from '@nestjs/graphql';
import { optionsOf } from '../fixtures/harness.js';
import { source } from '../fixtures/roles.js';

const config = optionsOf('adapter');

void source(async (work) => {
  @Resolver()
  class Orders {
    @Mutation('work')
    work(@Args('id') id: string) {
      return work(id);
    }

    @Subscription('news')
    async *news() {
      yield { news: 'first' };
      await new Promise(() => undefined);
    }
  }
  const typeDefs =
    'type Query { a: Int } type Mutation { work(id: String, card: String): String } type Subscription { news: String }';
  const options =
    config.adapter === 'express'
      ? {
          driver: (await import('@nestjs/apollo')).ApolloDriver,
          playground: false,
          subscriptions: { 'graphql-ws': true },
        }
      : {
          driver: (await import('@nestjs/mercurius')).MercuriusDriver,
          subscription: { fullWsTransport: true },
        };
  return { imports: [GraphQLModule.forRoot({ typeDefs, ...options })], providers: [Orders] };
});
