// What makes CUPTI hand its activity records to a profiler.
#include "tracing.h"

// An explicit flush delivers the record of a finished kernel, though its buffer is not full.
PROBE(profiler, FlushDeliversRecords, Gpus(1), Loads("cupti"),
      Documented("cupti_activity.h: cuptiActivityFlushAll")) {
  TraceOneKernel();

  EXPECT_OK(cuptiActivityFlushAll(0));

  EXPECT_EQ(TheTrace().kernels_delivered.load(), 1);
}

// A kernel's record does not reach the profiler just because the device is idle: that takes a
// flush.
// Rests on: records delivered = 0
PROBE(profiler, RecordsAfterSynchronize, Gpus(1), Loads("cupti")) {
  TraceOneKernel();

  Observe("records delivered", KernelsDeliveredSoon());

  REQUIRE_OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  REQUIRE(TheTrace().kernels_delivered == 1);
}

// cudaDeviceReset does not deliver a kernel's record to the profiler, but keeps it for a later
// flush. Programs end with a reset in order to flush profiler data.
// Rests on: records delivered = 0; records delivered after the flush = 1
PROBE(profiler, RecordsAfterReset, Gpus(1), Loads("cupti"),
      Symptom("The profile lacks the last kernels")) {
  TraceOneKernel();
  REQUIRE(TheTrace().buffers_lent > 0);

  REQUIRE_OK(cudaDeviceReset());

  Observe("records delivered", KernelsDeliveredSoon());
  Observe("flush", cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  Observe("records delivered after the flush", TheTrace().kernels_delivered.load());
}

// A kernel's record never reaches the profiler when the program just exits, with no reset and no
// flush.
// Rests on: records delivered = 0
PROBE(profiler, RecordsAfterExit, Gpus(1), Loads("cupti"),
      Symptom("The profile lacks the last kernels")) {
  const Trace& trace = TheTrace();

  Observe("ending", EndingOf(TraceOneKernel));

  REQUIRE(trace.buffers_lent > 0);
  Observe("records delivered", trace.kernels_delivered.load());
}
