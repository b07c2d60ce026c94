// Finds a CUPTI and subscribes to its callbacks.
#pragma once

#include <cupti_callbacks.h>

#include <string>

namespace watch {

// Returns why that is impossible, or "". No callback is on yet.
std::string Subscribe(CUpti_CallbackFunc callback);

// Whether CUPTI took the order.
bool Enable(CUpti_CallbackDomain domain);
bool Switch(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on);

// Null if there is no such callback.
const char* CallbackName(CUpti_CallbackDomain domain, CUpti_CallbackId id);

// The device's ordinal in this process, or -1.
int DeviceOf(CUcontext context);

}  // namespace watch
