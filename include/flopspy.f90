! Measuring from inside a Fortran program. Compile this file with it; no library is linked.
! Run without flopspy, each procedure does nothing and returns zero or false. flopspy.h says what
! each does.
module flopspy
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: FLOPSPY_PROCESS, FLOPSPY_RUN, flopspy_totals, flopspy_callback
    public :: flopspy_is_present, flopspy_read, flopspy_region_begin, flopspy_region_end
    public :: flopspy_step, flopspy_pause, flopspy_resume, flopspy_add_flops
    public :: flopspy_budget_begin, flopspy_budget_end, flopspy_budget_exceeded
    public :: flopspy_write_profile

    integer, parameter :: FLOPSPY_PROCESS = 0, FLOPSPY_RUN = 1

    type, bind(c) :: flopspy_totals
        real(c_double) :: flops = 0
        integer(c_int64_t) :: flops_low = 0, flops_high = 0, calls = 0
    end type

    ! struct flopspy_interface
    type, bind(c) :: functions
        integer(c_size_t) :: size
        type(c_funptr) :: read, region_begin, region_end, step, pause, resume
        type(c_funptr) :: budget_begin, budget_end, budget_exceeded, add_flops, write_profile
        type(c_funptr) :: add_flops_indirectly
    end type

    type(functions), pointer, save :: library => null()
    logical, volatile, save :: has_looked = .false.

    interface flopspy_add_flops
        module procedure add_real, add_integer, add_long
    end interface

    interface
        type(c_ptr) function dlsym(handle, name) bind(c)
            import
            type(c_ptr), value :: handle
            character(kind=c_char), intent(in) :: name(*)
        end function
        type(c_ptr) function dlerror() bind(c)
            import
        end function
    end interface

    abstract interface
        subroutine flopspy_callback(data) bind(c)
            import
            type(c_ptr), value :: data
        end subroutine
        subroutine action() bind(c)
        end subroutine
        integer(c_int) function question() bind(c)
            import
        end function
        subroutine reader(extent, totals) bind(c)
            import
            integer(c_int), value :: extent
            type(flopspy_totals), intent(inout) :: totals
        end subroutine
        subroutine region_opener(name) bind(c)
            import
            character(kind=c_char), intent(in) :: name(*)
        end subroutine
        integer(c_int) function budget_opener(flops, callback, data) bind(c)
            import
            real(c_double), value :: flops
            type(c_funptr), value :: callback
            type(c_ptr), value :: data
        end function
        integer(c_int) function budget_closer(budget) bind(c)
            import
            integer(c_int), value :: budget
        end function
        integer(c_int) function adder(name, flops) bind(c)
            import
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), value :: flops
        end function
        integer(c_int) function writer(path) bind(c)
            import
            character(kind=c_char), intent(in) :: path(*)
        end function
    end interface

contains

    ! Threads that come at once all find the same table.
    logical function flopspy_is_present()
        type(c_ptr) :: table
        if (.not. has_looked) then
            table = dlsym(c_null_ptr, "flopspy_table" // c_null_char)
            if (c_associated(table)) then
                call c_f_pointer(table, library)
            else
                table = dlerror()
            end if
            has_looked = .true.
        end if
        flopspy_is_present = associated(library)
    end function

    integer function ask(address)
        type(c_funptr), value :: address
        procedure(question), pointer :: target
        call c_f_procpointer(address, target)
        ask = target()
    end function

    subroutine act(address)
        type(c_funptr), value :: address
        procedure(action), pointer :: target
        call c_f_procpointer(address, target)
        call target()
    end subroutine

    type(flopspy_totals) function flopspy_read(extent) result(totals)
        integer, intent(in) :: extent
        procedure(reader), pointer :: target
        totals = flopspy_totals()
        if (.not. flopspy_is_present()) return
        call c_f_procpointer(library%read, target)
        call target(int(extent, c_int), totals)
    end function

    subroutine flopspy_region_begin(name)
        character(*), intent(in) :: name
        procedure(region_opener), pointer :: target
        if (.not. flopspy_is_present()) return
        call c_f_procpointer(library%region_begin, target)
        call target(trim(name) // c_null_char)
    end subroutine

    subroutine flopspy_region_end()
        integer :: ignored
        if (flopspy_is_present()) ignored = ask(library%region_end)
    end subroutine

    subroutine flopspy_step()
        if (flopspy_is_present()) call act(library%step)
    end subroutine

    subroutine flopspy_pause()
        if (flopspy_is_present()) call act(library%pause)
    end subroutine

    subroutine flopspy_resume()
        integer :: ignored
        if (flopspy_is_present()) ignored = ask(library%resume)
    end subroutine

    integer function flopspy_budget_begin(flops, callback, data) result(budget)
        real(c_double), intent(in) :: flops
        procedure(flopspy_callback), optional :: callback
        type(c_ptr), intent(in), optional :: data
        procedure(budget_opener), pointer :: target
        type(c_funptr) :: c_callback
        type(c_ptr) :: c_data
        budget = 0
        if (.not. flopspy_is_present()) return
        c_callback = c_null_funptr
        c_data = c_null_ptr
        if (present(callback)) c_callback = c_funloc(callback)
        if (present(data)) c_data = data
        call c_f_procpointer(library%budget_begin, target)
        budget = target(flops, c_callback, c_data)
    end function

    logical function flopspy_budget_end(budget) result(exceeded)
        integer, intent(in) :: budget
        procedure(budget_closer), pointer :: target
        exceeded = .false.
        if (.not. flopspy_is_present()) return
        call c_f_procpointer(library%budget_end, target)
        exceeded = target(int(budget, c_int)) /= 0
    end function

    logical function flopspy_budget_exceeded() result(exceeded)
        exceeded = .false.
        if (flopspy_is_present()) exceeded = ask(library%budget_exceeded) /= 0
    end function

    subroutine add_real(name, flops)
        character(*), intent(in) :: name
        real(c_double), intent(in) :: flops
        procedure(adder), pointer :: target
        integer :: ignored
        if (.not. flopspy_is_present()) return
        call c_f_procpointer(library%add_flops_indirectly, target)
        ignored = target(trim(name) // c_null_char, flops)
    end subroutine

    subroutine add_integer(name, flops)
        character(*), intent(in) :: name
        integer(c_int32_t), intent(in) :: flops
        call add_real(name, real(flops, c_double))
    end subroutine

    subroutine add_long(name, flops)
        character(*), intent(in) :: name
        integer(c_int64_t), intent(in) :: flops
        call add_real(name, real(flops, c_double))
    end subroutine

    integer function flopspy_write_profile(path) result(error)
        character(*), intent(in) :: path
        procedure(writer), pointer :: target
        error = 0
        if (.not. flopspy_is_present()) return
        call c_f_procpointer(library%write_profile, target)
        error = target(trim(path) // c_null_char)
    end function

end module
