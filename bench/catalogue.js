// @ts-check
// A route as apps have them: a guard, 20 provider calls of which 5 are decorated, a query and 10 kB of JSON.
import { Controller, Get, Inject, Injectable, Module, UseGuards } from '@nestjs/common';
import pg from 'pg';

const QUERY = `SELECT id, 'product ' || id AS name, repeat('x', 140) AS description, id * 10 AS price
  FROM generate_series(1, 50) AS id`;

/**
 * Replaces a method as a tracing or transaction decorator does. The replacement is not `async`,
 * which is the kind that costs the module most.
 *
 * @param {Record<string, any>} prototype
 * @param {string} key
 */
export function decorate(prototype, key) {
  const method = prototype[key];
  Object.defineProperty(prototype, key, {
    value: function (/** @type {unknown[]} */ ...args) {
      return method.apply(this, args);
    },
  });
}

class Catalogue {
  pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });

  /** @param {string | undefined} host */
  async isAllowed(host) {
    return host !== undefined;
  }

  async products() {
    return (await this.pool.query(QUERY)).rows;
  }

  /** @param {{ price: number }} product */
  async tax(product) {
    return product.price / 5;
  }

  /** @param {{ id: number }} product */
  async stock(product) {
    return { id: product.id, left: 3 };
  }

  onApplicationShutdown() {
    return this.pool.end();
  }
}
decorate(Catalogue.prototype, 'products');
decorate(Catalogue.prototype, 'stock');
Injectable()(Catalogue);

class Guard {
  /** @param {Catalogue} catalogue */
  constructor(catalogue) {
    this.catalogue = catalogue;
  }

  /** @param {import('@nestjs/common').ExecutionContext} context */
  canActivate(context) {
    return this.catalogue.isAllowed(context.switchToHttp().getRequest().headers.host);
  }
}
Inject(Catalogue)(Guard, undefined, 0);

/** @param {() => void} onAnswer */
export function catalogueModule(onAnswer) {
  class Products {
    /** @param {Catalogue} catalogue */
    constructor(catalogue) {
      this.catalogue = catalogue;
    }

    async list() {
      const products = await this.catalogue.products();
      for (const product of products.slice(0, 14)) product.tax = await this.catalogue.tax(product);
      for (const product of products.slice(0, 4))
        product.stock = await this.catalogue.stock(product);
      onAnswer();
      // The load generator takes this word for the end of an answer.
      return { products, end: 'hello' };
    }
  }
  const list = Object.getOwnPropertyDescriptor(Products.prototype, 'list') ?? {};
  Get()(Products.prototype, 'list', list);
  UseGuards(Guard)(Products);
  Inject(Catalogue)(Products, undefined, 0);
  Controller()(Products);

  class CatalogueModule {}
  Module({ controllers: [Products], providers: [Catalogue] })(CatalogueModule);
  return CatalogueModule;
}
