// This module ships without types.
declare module "kafkajs-snappy";
