/* Preloaded, it makes a driver that refuses events. */
int cuEventCreate(void **event, unsigned flags) {
  (void)event, (void)flags;
  return 801;
}
