/* The newer activity API, for one subscriber at a time. */
#include "cupti.h"

static struct CUpti_Subscriber_st {
  atomic_bool is_taken;
  CUpti_BuffersCallbackRequestFunc_v2 request;
  CUpti_BuffersCallbackCompleteFunc_v2 complete;
} only;

static bool is_valid(CUpti_SubscriberHandle subscriber) { return subscriber == &only && only.is_taken; }

/* Whoever has started CUPTI with the older API has settled that it is not shared. */
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *subscriber, void *callback UNUSED, void *data UNUSED, CUpti_SubscriberParams *parameters) {
  static bool is_shared;
  if (!subscriber) return CUPTI_ERROR_INVALID_PARAMETER;
  bool shares = parameters && parameters->allowMultipleSubscribers;
  if (!cupti.started) is_shared = shares;
  if (shares != is_shared || atomic_exchange(&only.is_taken, true)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  *subscriber = &only;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
  if (!is_valid(subscriber)) return CUPTI_ERROR_INVALID_PARAMETER;
  only.is_taken = false;
  return CUPTI_SUCCESS;
}

static void request(uint8_t **buffer, size_t *size, size_t *max_records) { only.request(buffer, size, max_records, NULL); }

static void complete(CUcontext context UNUSED, uint32_t stream UNUSED, uint8_t *buffer, size_t size, size_t valid) {
  only.complete(buffer, size, valid, NULL);
}

CUptiResult cuptiActivityRegisterCallbacks_v2(CUpti_SubscriberHandle subscriber, CUpti_BuffersCallbackRequestFunc_v2 their_request,
                                              CUpti_BuffersCallbackCompleteFunc_v2 their_complete) {
  if (!is_valid(subscriber) || !their_request || !their_complete) return CUPTI_ERROR_INVALID_PARAMETER;
  only.request = their_request;
  only.complete = their_complete;
  cupti.has_callbacks_v2 = false;
  CUptiResult result = cuptiActivityRegisterCallbacks(request, complete);
  cupti.has_callbacks_v2 = !result;
  return result;
}

CUptiResult cuptiActivityEnable_v2(CUpti_SubscriberHandle subscriber, CUpti_ActivityKind kind, void *configuration UNUSED) {
  return is_valid(subscriber) ? cuptiActivityEnable(kind) : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityDisable_v2(CUpti_SubscriberHandle subscriber, CUpti_ActivityKind kind, void *configuration UNUSED) {
  return is_valid(subscriber) ? cuptiActivityDisable(kind) : CUPTI_ERROR_INVALID_PARAMETER;
}
