(import 'greeter.libsonnet')('Hola')
