// A stand-in for torch::Tensor, so that a PyTorch extension compiles without PyTorch. It has shapes, views and copies,
// and no arithmetic.
#pragma once

#include "hipdriver/host/pytorch/macros.h"
#include "hipdriver/host/pytorch/streams.h"

namespace c10 {

// The memory that some tensors share.
struct Storage {
    char* data;
    size_t size;
    bool is_ours;

    Storage(char* callers) : data(callers), size(0), is_ours(false) {}

    Storage(size_t size, Device device, Place at) : size(size), is_ours(true) {
        if (device.is_cpu()) data = static_cast<char*>(memset(new char[size], 0xFF, size));
        else if (cudaMalloc(&data, size, at)) throw Error(at, "out of memory");
    }

    // PyTorch's allocator leaves the memory in place for the work that is already on its way, so this is no cudaFree.
    ~Storage() {
        if (is_ours && hipdriver::host::is_on_device(data)) hipdriver::host::ask("release", Place(), {hipdriver::host::number_of(data)});
        else if (is_ours) delete[] data;
    }
};

class Tensor {
public:
    Tensor() = default;

    Tensor(std::shared_ptr<Storage> storage, char* first, TensorOptions options, IntArrayRef sizes, IntArrayRef strides)
        : storage_(storage), first_(first), options_(options), sizes_(sizes), strides_(strides) {}

    static Tensor allocate(IntArrayRef sizes, IntArrayRef strides, TensorOptions options, Place at) {
        int64_t span = multiply_integers(sizes) > 0;
        for (size_t axis = 0; axis < sizes.size(); ++axis) {
            if (sizes[axis] < 0) throw Error(at, str("a tensor cannot have the sizes ", sizes));
            if (span) span += (sizes[axis] - 1) * strides[axis];
        }
        const auto storage = std::make_shared<Storage>(span * options.dtype().itemsize(), options.device(), at);
        return {storage, storage->data, {options.dtype(), options.device()}, sizes, strides};
    }

    static IntArrayRef packed_strides(const IntArrayRef& sizes) {
        IntArrayRef strides = sizes;
        int64_t step = 1;
        for (size_t axis = sizes.size(); axis-- > 0; step *= std::max<int64_t>(sizes[axis], 1)) strides[axis] = step;
        return strides;
    }

    // What it is

    bool defined() const { return storage_ != nullptr; }
    int64_t dim() const { return sizes_.size(); }
    int64_t ndimension() const { return dim(); }
    int64_t numel() const { return defined() ? multiply_integers(sizes_) : 0; }
    const IntArrayRef& sizes() const { return sizes_; }
    const IntArrayRef& strides() const { return strides_; }
    int64_t size(int64_t axis, Place at = Place()) const { return sizes_[wrapped(axis, dim(), at)]; }
    int64_t stride(int64_t axis, Place at = Place()) const { return strides_[wrapped(axis, dim(), at)]; }
    int64_t element_size() const { return dtype().itemsize(); }
    int64_t itemsize() const { return element_size(); }
    size_t nbytes() const { return numel() * element_size(); }
    int64_t storage_offset() const { return (first_ - storage_->data) / element_size(); }

    TensorOptions options() const { return options_; }
    TypeMeta dtype() const { return options_.dtype(); }
    TypeMeta type() const { return {scalar_type(), is_cuda()}; }
    ScalarType scalar_type() const { return dtype(); }
    bool is_floating_point() const { return isFloatingType(scalar_type()); }
    Device device() const { return options_.device(); }
    int64_t get_device() const { return device().index(); }
    bool is_cuda() const { return device().is_cuda(); }
    bool is_hip() const { return is_cuda(); }
    bool is_cpu() const { return device().is_cpu(); }
    bool is_sparse() const { return false; }
    bool requires_grad() const { return false; }
    Layout layout() const { return kStrided; }
    bool is_same_size(const Tensor& other) const { return sizes_ == other.sizes_; }

    bool is_contiguous(MemoryFormat = MemoryFormat::Contiguous) const {
        const IntArrayRef packed = packed_strides(sizes_);
        for (int64_t axis = 0; axis < dim(); ++axis)
            if (sizes_[axis] > 1 && strides_[axis] != packed[axis]) return numel() == 0;
        return true;
    }

    // Its memory

    void* data_ptr() const { return first_; }
    void* mutable_data_ptr() const { return first_; }
    const void* const_data_ptr() const { return first_; }

    template <typename T> T* data_ptr(Place at = Place()) const {
        const ScalarType wanted = CppTypeToScalarType<T>::value;
        if (wanted != scalar_type()) throw Error(at, str("expected scalar type ", wanted, " but found ", scalar_type()));
        return reinterpret_cast<T*>(first_);
    }

    template <typename T> T* data(Place at = Place()) const { return data_ptr<T>(at); }
    template <typename T> T* mutable_data_ptr(Place at = Place()) const { return data_ptr<T>(at); }
    template <typename T> const T* const_data_ptr(Place at = Place()) const { return data_ptr<T>(at); }

    template <typename T, size_t Axes, template <typename> class Traits = DefaultPtrTraits, typename Index = int64_t>
    GenericPackedTensorAccessor<T, Axes, Traits, Index> packed_accessor(Place at = Place()) const {
        if (dim() != Axes) throw Error(at, str("the accessor expects ", Axes, " dimensions, and the tensor has ", dim()));
        return {data_ptr<T>(at), sizes_.data(), strides_.data()};
    }

    template <typename T, size_t Axes, template <typename> class Traits = DefaultPtrTraits> auto packed_accessor64(Place at = Place()) const {
        return packed_accessor<T, Axes, Traits, int64_t>(at);
    }

    template <typename T, size_t Axes, template <typename> class Traits = DefaultPtrTraits> auto packed_accessor32(Place at = Place()) const {
        if (numel() > INT32_MAX) throw Error(at, "the tensor has too many elements for packed_accessor32");
        return packed_accessor<T, Axes, Traits, int32_t>(at);
    }

    // Views

    Tensor as_strided(IntArrayRef sizes, IntArrayRef strides) const { return {storage_, first_, options_, sizes, strides}; }
    Tensor detach() const { return *this; }
    Tensor view_as(const Tensor& other, Place at = Place()) const { return view(other.sizes_, at); }
    Tensor reshape_as(const Tensor& other, Place at = Place()) const { return reshape(other.sizes_, at); }
    Tensor t() const { return dim() < 2 ? *this : transpose(0, 1); }
    Tensor operator[](int64_t index) const { return select(0, index); }

    Tensor view(IntArrayRef sizes, Place at = Place()) const {
        const int64_t known = std::abs(multiply_integers(sizes));
        std::replace(sizes.begin(), sizes.end(), int64_t(-1), known ? numel() / known : 0);
        if (multiply_integers(sizes) != numel()) throw Error(at, str("the shape ", sizes, " does not suit ", numel(), " elements"));
        if (sizes == sizes_) return *this;
        if (!is_contiguous()) hipdriver::host::give_up("takes a view with another shape of a tensor that is not contiguous", at);
        return as_strided(sizes, packed_strides(sizes));
    }

    Tensor reshape(IntArrayRef sizes, Place at = Place()) const { return sizes == sizes_ ? *this : contiguous({}, at).view(sizes, at); }

    Tensor flatten(int64_t first = 0, int64_t last = -1, Place at = Place()) const {
        if (dim() == 0) return view({1}, at);
        first = wrapped(first, dim(), at);
        last = wrapped(last, dim(), at);
        IntArrayRef sizes = sizes_;
        sizes[first] = multiply_integers(sizes_.slice(first, last + 1 - first));
        sizes.erase(sizes.begin() + first + 1, sizes.begin() + last + 1);
        return reshape(sizes, at);
    }

    Tensor permute(IntArrayRef axes, Place at = Place()) const {
        Tensor view = *this;
        for (int64_t axis = 0; axis < dim(); ++axis) {
            view.sizes_[axis] = size(axes.at(axis), at);
            view.strides_[axis] = stride(axes.at(axis), at);
        }
        return view;
    }

    Tensor transpose(int64_t first, int64_t second, Place at = Place()) const {
        IntArrayRef axes = sizes_;
        std::iota(axes.begin(), axes.end(), 0);
        std::swap(axes[wrapped(first, dim(), at)], axes[wrapped(second, dim(), at)]);
        return permute(axes, at);
    }

    Tensor slice(int64_t axis, int64_t start, int64_t end = INT64_MAX, int64_t step = 1, Place at = Place()) const {
        axis = wrapped(axis, dim(), at);
        const auto clamped = [&](int64_t index) { return std::clamp<int64_t>(index < 0 ? index + sizes_[axis] : index, 0, sizes_[axis]); };
        Tensor view = *this;
        view.first_ += clamped(start) * strides_[axis] * element_size();
        view.sizes_[axis] = ceil_div(std::max<int64_t>(clamped(end) - clamped(start), 0), step);
        view.strides_[axis] *= step;
        return view;
    }

    Tensor narrow(int64_t axis, int64_t start, int64_t length, Place at = Place()) const {
        if (start < 0) start += size(axis, at);
        if (start < 0 || length < 0 || start + length > size(axis, at)) throw Error(at, "narrow goes past the end of the tensor");
        return slice(axis, start, start + length, 1, at);
    }

    Tensor select(int64_t axis, int64_t index, Place at = Place()) const { return narrow(axis, index, 1, at).squeeze(axis, at); }

    Tensor squeeze(int64_t axis, Place at = Place()) const {
        axis = wrapped(axis, dim(), at);
        Tensor view = *this;
        if (sizes_[axis] == 1) {
            view.sizes_.erase(view.sizes_.begin() + axis);
            view.strides_.erase(view.strides_.begin() + axis);
        }
        return view;
    }

    Tensor squeeze() const {
        Tensor view = *this;
        for (int64_t axis = dim(); axis-- > 0;) view = view.squeeze(axis);
        return view;
    }

    Tensor unsqueeze(int64_t axis, Place at = Place()) const {
        axis = wrapped(axis, dim() + 1, at);
        Tensor view = *this;
        view.sizes_.insert(view.sizes_.begin() + axis, 1);
        view.strides_.insert(view.strides_.begin() + axis, axis < dim() ? sizes_[axis] * strides_[axis] : 1);
        return view;
    }

    Tensor expand(IntArrayRef sizes, Place at = Place()) const {
        Tensor view = *this;
        while (view.dim() < int64_t(sizes.size())) view = view.unsqueeze(0);
        for (int64_t axis = 0; axis < view.dim(); ++axis) {
            if (sizes.at(axis) == -1 || sizes[axis] == view.sizes_[axis]) continue;
            if (view.sizes_[axis] != 1) throw Error(at, str("a tensor of ", sizes_, " cannot be expanded to ", sizes));
            view.sizes_[axis] = sizes[axis];
            view.strides_[axis] = 0;
        }
        return view;
    }

    // New tensors, and copies

    Tensor new_empty(IntArrayRef sizes, TensorOptions options = {}, Place at = Place()) const {
        return allocate(sizes, packed_strides(sizes), options_.merge_in(options), at);
    }

    Tensor new_full(IntArrayRef sizes, double value, TensorOptions options = {}, Place at = Place()) const {
        return new_empty(sizes, options, at).fill_(value, at);
    }

    Tensor new_zeros(IntArrayRef sizes, TensorOptions options = {}, Place at = Place()) const { return new_full(sizes, 0, options, at); }

    // A tensor with no gaps passes its strides on, as in PyTorch.
    Tensor like(TensorOptions options, optional<MemoryFormat> format, Place at) const {
        const bool keeps_strides = format != MemoryFormat::Contiguous && is_dense();
        return allocate(sizes_, keeps_strides ? strides_ : packed_strides(sizes_), options_.merge_in(options), at);
    }

    Tensor clone(optional<MemoryFormat> format = {}, Place at = Place()) const { return like({}, format, at).copy_(*this, false, at); }
    Tensor contiguous(optional<MemoryFormat> = {}, Place at = Place()) const { return is_contiguous() ? *this : clone(MemoryFormat::Contiguous, at); }
    Tensor cpu(Place at = Place()) const { return to(kCPU, at); }
    Tensor cuda(Place at = Place()) const { return to(kCUDA, at); }
    Tensor toType(ScalarType type, Place at = Place()) const { return to(type, at); }
    Tensor type_as(const Tensor& other, Place at = Place()) const { return to(other.options_, at); }
    Tensor to(Device device, ScalarType type, Place at = Place()) const { return to(TensorOptions(type, device), at); }

    Tensor to(TensorOptions options, Place at = Place()) const {
        options = options_.merge_in(options);
        if (options.dtype().type == scalar_type() && options.device() == device()) return *this;
        return like(options, {}, at).copy_(*this, false, at);
    }

    template <typename T> T item(Place at = Place()) const {
        if (numel() != 1) throw Error(at, str("a tensor of ", numel(), " elements is no scalar"));
        return *to(kCPU, CppTypeToScalarType<T>::value, at).template data_ptr<T>();
    }

    const Tensor& zero_(Place at = Place()) const { return fill_(0, at); }

    const Tensor& fill_(double value, Place at = Place()) const {
        const uint64_t pattern = repeated(value, at);
        if (!is_dense()) return copy_(new_full(sizes_, value, {}, at), false, at);
        if (is_cuda()) hipdriver::host::fill(first_, nbytes(), pattern, nbytes(), 1, c10::cuda::getCurrentCUDAStream(), at);
        else for (size_t byte = 0, end = nbytes(); byte < end; byte += 8) memcpy(first_ + byte, &pattern, std::min<size_t>(end - byte, 8));
        return *this;
    }

    const Tensor& copy_(const Tensor& other, bool = false, Place at = Place()) const {
        const Tensor source = other.expand(sizes_, at);
        const cudaStream_t stream = c10::cuda::getCurrentCUDAStream();
        if (numel() == 0) return *this;
        if (source.scalar_type() == scalar_type() && source.strides_ == strides_ && is_dense()) {
            hipdriver::host::copy(first_, nbytes(), source.first_, nbytes(), nbytes(), 1, stream, is_cpu() || source.is_cpu(), at);
        } else if (is_cuda() && source.is_cuda()) {
            hipdriver::host::Numbers numbers = layout_numbers(), of_source = source.layout_numbers();
            numbers.insert(numbers.end(), of_source.begin(), of_source.end());
            numbers.push_back(hipdriver::host::number_of(stream));
            hipdriver::host::ask("convert", at, numbers);
        } else if (other.is_dense() && is_dense()) {
            copy_(like(kCUDA, {}, at).copy_(other.cuda(at), false, at), false, at);
        } else if (other.is_cuda() && is_dense()) {
            copy_(other.contiguous({}, at), false, at);
        } else if (other.is_dense() && is_cuda()) {
            copy_(other.cuda(at), false, at);
        } else {
            hipdriver::host::give_up("copies a tensor on the host that has gaps", at);
        }
        return *this;
    }

    // Returns the address, the type, the sizes and the strides, which is how the driver knows a tensor.
    hipdriver::host::Numbers layout_numbers() const {
        hipdriver::host::Numbers numbers{hipdriver::host::number_of(first_), char(scalar_type())};
        numbers.insert(numbers.end(), sizes_.begin(), sizes_.end());
        numbers.insert(numbers.end(), strides_.begin(), strides_.end());
        return numbers;
    }

private:
    static int64_t wrapped(int64_t axis, int64_t count, Place at) {
        if (axis < -count || axis >= count) throw Error(at, str("dimension ", axis, " is out of range for a tensor of ", count, " dimensions"));
        return axis < 0 ? axis + count : axis;
    }

    // Returns whether it is contiguous in some order of its axes.
    bool is_dense() const {
        IntArrayRef axes = sizes_;
        std::iota(axes.begin(), axes.end(), 0);
        std::sort(axes.begin(), axes.end(), [&](int64_t p, int64_t q) { return strides_[p] > strides_[q]; });
        return permute(axes).is_contiguous();
    }

    // Returns eight bytes that hold the value, in this tensor's type, as often as it fits.
    uint64_t repeated(double value, Place at) const {
        const auto repeat = [](auto element) {
            std::array<decltype(element), 8 / sizeof element> elements;
            elements.fill(element);
            return hipdriver::bit_cast<uint64_t>(elements);
        };
        if (value == 0) return 0;
        switch (scalar_type()) {
            case kDouble: return repeat(value);
            case kFloat: return repeat(float(value));
            case kHalf: return repeat(__half(value));
            case kBFloat16: return repeat(__nv_bfloat16(value));
            case kLong: return repeat(value >= 0x1p63 ? INT64_MAX : int64_t(value));
            case kInt: case kUInt32: return repeat(uint32_t(int64_t(value)));
            case kShort: case kUInt16: return repeat(uint16_t(int64_t(value)));
            case kChar: case kByte: case kBool: return repeat(uint8_t(int64_t(value)));
            default: hipdriver::host::give_up("fills a tensor of an fp8 or a complex type", at);
        }
    }

    std::shared_ptr<Storage> storage_;
    char* first_ = nullptr;
    TensorOptions options_;
    IntArrayRef sizes_, strides_;
};

inline Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, TensorOptions options = {}, Place at = Place()) {
    return Tensor::allocate(sizes, strides, options, at);
}

inline Tensor empty(IntArrayRef sizes, TensorOptions options = {}, optional<MemoryFormat> = {}, Place at = Place()) {
    return Tensor::allocate(sizes, Tensor::packed_strides(sizes), options, at);
}

inline Tensor full(IntArrayRef sizes, double value, TensorOptions options = {}, Place at = Place()) { return empty(sizes, options, {}, at).fill_(value, at); }
inline Tensor zeros(IntArrayRef sizes, TensorOptions options = {}, Place at = Place()) { return full(sizes, 0, options, at); }
inline Tensor ones(IntArrayRef sizes, TensorOptions options = {}, Place at = Place()) { return full(sizes, 1, options, at); }

inline Tensor empty_like(const Tensor& model, TensorOptions options = {}, optional<MemoryFormat> format = {}, Place at = Place()) {
    return model.like(options, format, at);
}

inline Tensor empty_like(const Tensor& model, MemoryFormat format, Place at = Place()) { return model.like({}, format, at); }
inline Tensor full_like(const Tensor& model, double value, TensorOptions options = {}, Place at = Place()) { return model.like(options, {}, at).fill_(value, at); }
inline Tensor zeros_like(const Tensor& model, TensorOptions options = {}, Place at = Place()) { return full_like(model, 0, options, at); }
inline Tensor ones_like(const Tensor& model, TensorOptions options = {}, Place at = Place()) { return full_like(model, 1, options, at); }

inline optional<Device> device_of(const Tensor& tensor) { return tensor.device(); }

}  // namespace c10

namespace hipdriver::host {

template <> struct Passing<c10::Tensor> {
    static constexpr int64_t KIND = kind_of<void*>();

    static c10::Tensor read(const std::string& bytes) {
        Numbers numbers(bytes.size() / sizeof(int64_t));
        if (numbers.empty()) return {};
        memcpy(numbers.data(), bytes.data(), bytes.size());
        char* first = reinterpret_cast<char*>(numbers[0]);
        const size_t axes = numbers.size() / 2 - 1;
        const int64_t* sizes = numbers.data() + 2;
        return {std::make_shared<c10::Storage>(first), first, {c10::ScalarType(numbers[1]), c10::kCUDA}, {sizes, axes}, {sizes + axes, axes}};
    }

    static void report(const c10::Tensor& tensor) {
        if (tensor.defined()) ask("result", Place(), tensor.cuda().layout_numbers());
        else ask("result", Place());
    }
};

template <> struct Passing<std::vector<c10::Tensor>> {
    static void report(const std::vector<c10::Tensor>& tensors) {
        for (const c10::Tensor& tensor : tensors) Passing<c10::Tensor>::report(tensor);
    }
};

// A list of sizes is given one.
template <> struct Passing<c10::IntArrayRef> : Passing<int64_t> {};

template <typename T> struct Passing<std::optional<T>> : Passing<T> {
    static std::optional<T> read(const std::string& bytes) { return bytes.empty() ? std::nullopt : std::optional<T>(Passing<T>::read(bytes)); }
    static void report(const std::optional<T>& value) { Passing<T>::report(value.value_or(T())); }
};

}  // namespace hipdriver::host
