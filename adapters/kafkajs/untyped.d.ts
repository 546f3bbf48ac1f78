// These modules ship without types.
declare module "kafkajs/src/*";
declare module "kafkajs-snappy";
